#include "text/text.h"

#include <limits>

#include "harness/check.h"

namespace calrt::test {
namespace {

TEST_CASE("text is trimmed, lowered, split and joined") {
  CHECK(trim(" \t a b\r\n") == "a b");
  CHECK(trim(" \n").empty());
  CHECK(to_lower("AZ@[az É") == "az@[az É");
  CHECK(split(",a,,b", ',') == std::vector<std::string_view>{"", "a", "", "b"});
  CHECK(split("", ',').size() == 1);
  CHECK(join(std::vector<std::string>{"a", "{}", ""}) == "a, {}, ");
  CHECK(join({}).empty());
}

TEST_CASE("a number is read whole or not at all") {
  CHECK(parse_unsigned("010") == 10);
  CHECK(parse_unsigned("0XfF") == 255);
  CHECK(parse_unsigned("18446744073709551615") == std::numeric_limits<std::uint64_t>::max());
  for (const std::string bad : {"", "0x", "-1", "+1", " 1", "1 ", "1.0", "1e3", "0x-1", "0x0x1",
                                "ff", "18446744073709551616"}) {
    CHECK_MESSAGE(!parse_unsigned(bad), bad);
  }
  CHECK(parse_real("-2.5e-1") == -0.25);
  CHECK(parse_real(".5") == 0.5);
  for (const std::string bad : {"", "nan", "inf", "1e999", "0,5", "1x", "0x1p3"}) {
    CHECK_MESSAGE(!parse_real(bad), bad);
  }
}

TEST_CASE("printable text has nothing that a terminal obeys") {
  CHECK(printable("plain é 日本 😀") == "plain é 日本 😀");
  CHECK(printable("\x1B[2J\r\x7F") == "\\x1b[2J\\x0d\\x7f");
  CHECK(printable(std::string_view("a\0b", 3)) == "a\\x00b");
  CHECK(printable("\xC2\x9B \x9B \xE6\x97") == "\\xc2\\x9b \\x9b \\xe6\\x97");
  CHECK(printable(std::string{'\xE2', '\x80', '\xAE'}) ==
        "\\xe2\\x80\\xae");  // Right-to-left override.
  CHECK(printable("a\n\tb", "\n") == "a\n\\x09b");
}

TEST_CASE("a long quotation is cut between characters") {
  CHECK(quote("a\nb") == "'a\\x0ab'");
  const std::string start(119, 'x');
  CHECK(quote(start + "日") == "'" + start + "日'");
  CHECK(quote(start + "日本") == "'" + start + "日...'");
}

TEST_CASE("sizes, shapes and counts read naturally") {
  CHECK(format_bytes(0) == "0 B");
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1024) == "1 KiB");
  CHECK(format_bytes(1536) == "1.5 KiB");
  CHECK(format_bytes((1U << 20) - 1) == "1.0 MiB");
  CHECK(format_bytes(std::numeric_limits<std::uint64_t>::max()) == "16 EiB");
  CHECK(format_shape(std::vector<std::uint64_t>{1, 151936}) == "[1,151936]");
  CHECK(format_shape({}) == "[]");
  CHECK(count_of(1, "job") == "1 job");
  CHECK(count_of(0, "job") == "0 jobs");
}

}  // namespace
}  // namespace calrt::test
