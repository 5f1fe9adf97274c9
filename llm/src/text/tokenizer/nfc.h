#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "calrt/llm/marked_text.h"

// Unicode's normalization form C, a stretch at a time, since most text is in it already.
namespace calrt {

/// The next stretch from `from` on that NFC may change. What surrounds it has no bearing on it.
std::optional<TextRange> find_nfc_stretch(std::string_view text, std::size_t from);

std::string to_nfc(std::string_view stretch);

}  // namespace calrt
