#include "text/utf8.h"

#include <utf8proc.h>

#include <array>

namespace calrt {
namespace {

/// Whether more bytes could make a character of these. Any second byte allows one of the fillers.
bool begins_character(std::string_view bytes) {
  for (const utf8proc_uint8_t filler : std::array<utf8proc_uint8_t, 2>{0x80, 0xBF}) {
    std::array padded{filler, filler, filler, filler};
    bytes.copy(reinterpret_cast<char*>(padded.data()), padded.size());
    utf8proc_int32_t ignored = 0;
    if (utf8proc_iterate(padded.data(), padded.size(), &ignored) > std::ssize(bytes)) return true;
  }
  return false;
}

}  // namespace

Utf8Unit decode_utf8(std::string_view bytes) {
  if ((bytes[0] & 0x80) == 0) return {Utf8Unit::Kind::Valid, 1, static_cast<char32_t>(bytes[0])};
  utf8proc_int32_t code_point = 0;
  const auto valid = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                                      std::ssize(bytes), &code_point);
  if (valid > 0) {
    return {Utf8Unit::Kind::Valid, static_cast<std::size_t>(valid),
            static_cast<char32_t>(code_point)};
  }
  // utf8proc does not say how far the bytes were right.
  std::size_t length = 0;
  while (length < bytes.size() && begins_character(bytes.substr(0, length + 1))) ++length;
  return {length == bytes.size() ? Utf8Unit::Kind::Truncated : Utf8Unit::Kind::Invalid,
          length == 0 ? 1 : length, U'\uFFFD'};
}

void append_utf8(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), length);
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
