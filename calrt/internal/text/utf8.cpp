#include "text/utf8.h"

namespace calrt {

Utf8Unit decode_utf8(std::string_view bytes) {
  constexpr char32_t kReplacement = 0xFFFD;
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {Utf8Unit::Kind::Valid, 1, lead};
  if (lead < 0xC2 || lead > 0xF4) return {Utf8Unit::Kind::Invalid, 1, kReplacement};

  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code_point = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (i == bytes.size()) return {Utf8Unit::Kind::Truncated, i, kReplacement};
    const auto byte = static_cast<unsigned char>(bytes[i]);
    if (byte < low || byte > high) return {Utf8Unit::Kind::Invalid, i, kReplacement};
    code_point = (code_point << 6) | (byte & 0x3FU);
    low = 0x80;
    high = 0xBF;
  }
  return {Utf8Unit::Kind::Valid, length, code_point};
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  const unsigned trailing = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80U >> trailing) | (code_point >> (6 * trailing)));
  for (unsigned i = trailing; i-- > 0;) {
    text += static_cast<char>(0x80U | ((code_point >> (6 * i)) & 0x3FU));
  }
}

std::size_t find_invalid_utf8(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size();) {
    const Utf8Unit unit = decode_utf8(bytes.substr(at));
    if (unit.kind != Utf8Unit::Kind::Valid) return at;
    at += unit.length;
  }
  return std::string_view::npos;
}

std::string to_valid_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const Utf8Unit unit = decode_utf8(bytes);
    text +=
        unit.kind == Utf8Unit::Kind::Valid ? bytes.substr(0, unit.length) : kReplacementCharacter;
    bytes.remove_prefix(unit.length);
  }
  return text;
}

}  // namespace calrt
