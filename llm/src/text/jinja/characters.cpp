#include "text/jinja/characters.h"

#include <cstring>

#include "text/jinja/budget.h"
#include "text/utf8.h"

namespace calrt::jinja {
namespace {

constexpr std::size_t kMaxCharacterBytes = 4;

}  // namespace

std::string_view character_at(std::string_view text, std::size_t offset) {
  const std::string_view rest = text.substr(offset, kMaxCharacterBytes);
  std::size_t length = 1;
  while (length < rest.size() && continues_character(rest[length])) ++length;
  return rest.substr(0, length);
}

std::string_view character_before(std::string_view text, std::size_t offset) {
  std::size_t begin = offset - 1;
  while (begin > 0 && offset - begin < kMaxCharacterBytes && continues_character(text[begin]))
    --begin;
  return text.substr(begin, offset - begin);
}

std::size_t count_characters(std::string_view text) {
  spend_bytes(text.size());
  std::size_t count = 0;
  for (std::size_t at = 0; at < text.size(); at += character_at(text, at).size()) ++count;
  return count;
}

std::size_t offset_of_character(std::string_view text, std::size_t index) {
  std::size_t offset = 0;
  for (; index > 0 && offset < text.size(); --index) offset += character_at(text, offset).size();
  spend_bytes(offset);
  return offset;
}

bool is_space(std::string_view character) {
  spend_bytes(character.size());
  const Utf8Unit unit = decode_utf8(character);
  if (unit.length != character.size()) return false;
  const char32_t code = unit.code_point;
  return (code >= 0x09 && code <= 0x0D) || (code >= 0x1C && code <= 0x20) || code == 0x85 ||
         code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) || code == 0x2028 ||
         code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

std::size_t skip_spaces(std::string_view text, std::size_t offset) {
  while (offset < text.size() && is_space(character_at(text, offset))) {
    offset += character_at(text, offset).size();
  }
  return offset;
}

std::string_view without_trailing_spaces(std::string_view text) {
  while (!text.empty() && is_space(character_before(text, text.size()))) {
    text.remove_suffix(character_before(text, text.size()).size());
  }
  return text;
}

std::size_t find_text(std::string_view text, std::string_view part, std::size_t from) {
  if (from > text.size() || part.size() > text.size() - from) return kNowhere;
  if (part.empty()) return from;
  const auto* found = static_cast<const char*>(
      ::memmem(text.data() + from, text.size() - from, part.data(), part.size()));
  const std::size_t offset = found ? static_cast<std::size_t>(found - text.data()) : text.size();
  spend_bytes(offset - from + part.size());
  return found ? offset : kNowhere;
}

}  // namespace calrt::jinja
