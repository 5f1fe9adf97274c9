#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace calrt {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

/// What stands at the start of some bytes.
struct Utf8Unit {
  enum class Kind {
    Valid,
    Invalid,    ///< One maximal ill-formed subpart, as Unicode defines it.
    Truncated,  ///< The bytes end inside a character that more bytes could complete.
  };
  Kind kind;
  std::size_t length;   ///< At least 1.
  char32_t code_point;  ///< U+FFFD unless Valid.
};

inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/// `bytes` must not be empty.
Utf8Unit decode_utf8(std::string_view bytes);

void append_utf8(std::string& text, char32_t code_point);

/// The offset of the first byte that is not part of valid UTF-8, or npos.
std::size_t find_invalid_utf8(std::string_view bytes);

/// `bytes` with U+FFFD in place of each ill-formed subpart.
std::string to_valid_utf8(std::string_view bytes);

}  // namespace calrt
