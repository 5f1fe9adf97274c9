#include "text/tokenizer/characters.h"

#include <utf8proc.h>

#include <array>
#include <bit>

#include "text/text.h"

namespace calrt {
namespace {

static_assert(std::endian::native == std::endian::little, "text is scanned eight bytes at a time");

constexpr char32_t kByteAlphabetEnd = 0x144;

// Printable Latin-1 stands for itself, and the other bytes follow in order from U+0100.
constexpr auto kByteOfLetter = [] {
  std::array<int, kByteAlphabetEnd> bytes{};
  bytes.fill(-1);
  int next = 0x100;
  for (int byte = 0; byte < 0x100; ++byte) {
    const bool is_printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[is_printable ? byte : next++] = byte;
  }
  return bytes;
}();

utf8proc_category_t category_of(char32_t code_point) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
}

}  // namespace

CharacterClass classify_character(char32_t code_point) {
  if ((code_point >= '\t' && code_point <= '\r') || code_point == 0x85) {
    return CharacterClass::Space;
  }
  const auto category = category_of(code_point);
  const auto within = [category](auto first, auto last) {
    return category >= first && category <= last;
  };
  if (within(UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO)) return CharacterClass::Letter;
  if (within(UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO)) return CharacterClass::Number;
  if (within(UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP)) return CharacterClass::Space;
  return CharacterClass::Other;
}

CharacterClasses::CharacterClasses() {
  static const auto table = [] {
    std::array<CharacterClass, kTableSize> classes{};
    for (char32_t c = 0; c < kTableSize; ++c) classes[c] = classify_character(c);
    return classes;
  }();
  table_ = table.data();
}

bool is_word_character(char32_t code_point) {
  const auto category = category_of(code_point);
  const bool is_joiner = code_point == 0x200C || code_point == 0x200D;
  // Letters, marks, decimal digits and letter numbers are neighbours in the enumeration.
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || is_joiner;
}

std::optional<std::string> from_byte_alphabet(std::string_view spelling) {
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size();) {
    const CodePoint letter = code_point_at(spelling.data() + at);
    if (letter.value >= kByteAlphabetEnd || kByteOfLetter[letter.value] < 0) return std::nullopt;
    bytes += static_cast<char>(kByteOfLetter[letter.value]);
    at += letter.length;
  }
  return bytes;
}

std::optional<unsigned char> fallback_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return {};
  const auto byte = parse_unsigned(spelling.substr(1, 4));
  if (!byte) return std::nullopt;
  return static_cast<unsigned char>(*byte);
}

}  // namespace calrt
