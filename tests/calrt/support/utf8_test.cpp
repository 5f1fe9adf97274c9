#include "text/utf8.h"

#include "harness/check.h"

namespace calrt::test {
namespace {

TEST_CASE("characters are encoded as the compiler encodes them") {
  std::string text;
  for (const char32_t c : {0x7F, 0x80, 0x7FF, 0x800, 0xFFFD, 0x10000, 0x10FFFF})
    append_utf8(text, c);
  CHECK(text == "\x7F\u0080\u07FF\u0800\uFFFD\U00010000\U0010FFFF");
}

TEST_CASE("a code point survives encoding unless it is a surrogate") {
  std::size_t wrong = 0;
  for (char32_t c = 0; c <= 0x10FFFF; c += c < 0x11000 ? 1 : 61) {
    std::string text;
    append_utf8(text, c);
    const Utf8Unit unit = decode_utf8(text);
    const bool survived =
        unit.kind == Utf8Unit::Kind::Valid && unit.code_point == c && unit.length == text.size();
    if (survived == (c >= 0xD800 && c <= 0xDFFF)) ++wrong;
  }
  CHECK(wrong == 0);
}

// The expected texts are those of Python's bytes.decode("utf-8", "replace"), with ? for U+FFFD.
TEST_CASE("each maximal ill-formed subpart becomes one replacement character") {
  using Case = std::pair<std::string_view, std::string_view>;
  for (const Case& test :
       std::initializer_list<Case>{{"x\xF1\x80\x80\xE1\x80\xC2y\x80z\x80\xBF", "x???y?z??"},
                                   {"\xC0\xAF\xE0\x80\xBF\xF0\x81\x82x", "????????x"},
                                   {"\xED\xA0\x80", "???"},
                                   {"\xF4\x90\x80\x80\xFF", "?????"},
                                   {"é\xF0\x9F\x98", "é?"}}) {
    std::string expected;
    for (const char c : test.second) expected += c == '?' ? "\uFFFD" : std::string(1, c);
    CHECK(to_valid_utf8(test.first) == expected);
    CHECK(find_invalid_utf8(test.first) == test.second.find('?'));
    CHECK(find_invalid_utf8(expected) == std::string_view::npos);
  }
}

TEST_CASE("a cut-off character is told from a wrong one") {
  CHECK(decode_utf8("\xF0\x9F\x98").kind == Utf8Unit::Kind::Truncated);
  CHECK(decode_utf8("\xF0\x9F\x98").length == 3);
  CHECK(decode_utf8("\xF0\x9Fx").kind == Utf8Unit::Kind::Invalid);
  for (const std::string_view start : {"\xC2", "\xE0", "\xED", "\xF0", "\xF4", "\xED\x9F"}) {
    CHECK(decode_utf8(start).kind == Utf8Unit::Kind::Truncated);
  }
  for (const std::string_view start :
       {"\x80", "\xC1", "\xF5", "\xE0\x9F", "\xED\xA0", "\xF4\x90"}) {
    CHECK(decode_utf8(start).kind == Utf8Unit::Kind::Invalid);
  }
  CHECK(decode_utf8("\xF0\x8F").kind == Utf8Unit::Kind::Invalid);
}

}  // namespace
}  // namespace calrt::test
