#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "text/utf8.h"

namespace calrt {

struct CodePoint {
  char32_t value;
  std::uint32_t length;
};

/// The character at `at`. Unlike decode_utf8(), it trusts that the text is valid.
[[gnu::always_inline]] inline CodePoint code_point_at(const char* at) {
  const auto lead = static_cast<unsigned char>(at[0]);
  const auto six = [at](int i) { return static_cast<unsigned char>(at[i]) & 0x3FU; };
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xE0) return {(lead & 0x1FU) << 6 | six(1), 2};
  if (lead < 0xF0) return {(lead & 0x0FU) << 12 | six(1) << 6 | six(2), 3};
  return {(lead & 0x07U) << 18 | six(1) << 12 | six(2) << 6 | six(3), 4};
}

/// The character that ends just before `end`.
inline CodePoint code_point_before(const char* end) {
  do --end;
  while (continues_character(*end));
  return code_point_at(end);
}

/// An index into a table of 256 * 256 entries.
inline std::size_t byte_pair(char first, char second) {
  return static_cast<unsigned char>(first) * 256U + static_cast<unsigned char>(second);
}

/// The top bit of each of eight bytes.
inline constexpr std::uint64_t kHighBits = 0x8080'8080'8080'8080;

inline std::uint64_t load_eight_bytes(const char* at) {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

/// The first byte from `at` on that is not ASCII, or the text's size.
inline std::size_t skip_ascii(std::string_view text, std::size_t at) {
  while (at + 8 <= text.size() && (load_eight_bytes(text.data() + at) & kHighBits) == 0) at += 8;
  while (at < text.size() && (text[at] & 0x80) == 0) ++at;
  return at;
}

/// \p{L}, \p{N}, \s and the rest.
enum class CharacterClass : std::uint8_t { Letter, Number, Space, Other };

CharacterClass classify_character(char32_t code_point);

/// The same, from a table wherever that has the answer.
class CharacterClasses {
 public:
  CharacterClasses();
  CharacterClass operator()(char32_t code_point) const {
    return code_point < kTableSize ? table_[code_point] : classify_character(code_point);
  }

 private:
  static constexpr char32_t kTableSize = 0x10000;
  const CharacterClass* table_;
};

/// \w.
bool is_word_character(char32_t code_point);

/// The bytes that a spelling in GPT-2's printable alphabet stands for; empty if it is not in it.
std::optional<std::string> from_byte_alphabet(std::string_view spelling);

/// The byte of a spelling such as "<0x0A>".
std::optional<unsigned char> fallback_byte(std::string_view spelling);

}  // namespace calrt
