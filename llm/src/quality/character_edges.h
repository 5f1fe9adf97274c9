#pragma once

#include <cstddef>
#include <string_view>

#include "text/utf8.h"

namespace calrt {

/// The nearest edge between characters of UTF-8, at or before `at`.
inline std::size_t start_of_character(std::string_view text, std::size_t at) {
  while (at > 0 && at < text.size() && continues_character(text[at])) --at;
  return at;
}

/// The same, at or after it.
inline std::size_t end_of_character(std::string_view text, std::size_t at) {
  while (at < text.size() && continues_character(text[at])) ++at;
  return at;
}

}  // namespace calrt
