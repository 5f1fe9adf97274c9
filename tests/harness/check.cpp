#include "harness/check.h"

#include <string>

#include <fmt/format.h>

namespace calrt::test {

void check_error(const std::function<void()>& statement, ErrorCode code,
                 std::initializer_list<std::string_view> parts, const char* file, int line) {
  try {
    statement();
    ADD_FAIL_CHECK_AT(file, line, fmt::format("no {} error was thrown", to_string(code)));
  } catch (const Error& error) {
    INFO(fmt::format("at {}:{}: {}", file, line, error.what()));
    CHECK(to_string(error.code()) == to_string(code));
    for (const std::string_view part : parts) check_contains(error.what(), part, file, line);
  }
}

void check_contains(std::string_view text, std::string_view part, const char* file, int line) {
  INFO(fmt::format("at {}:{}: looking for <{}> in <{}>", file, line, part, text));
  CHECK(text.find(part) != std::string_view::npos);
}

}  // namespace calrt::test
