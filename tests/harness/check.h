#pragma once

#include <functional>
#include <initializer_list>
#include <ostream>
#include <string_view>

#include <doctest/doctest.h>

#include "calrt/error.h"

/// Checks that a statement throws an Error with ErrorCode::`code`, and each of the given texts in
/// its message.
#define CHECK_ERROR(statement, code, ...)                                                         \
  ::calrt::test::check_error([&] { (void)(statement); }, ::calrt::ErrorCode::code, {__VA_ARGS__}, \
                             __FILE__, __LINE__)

/// Checks that `text` contains `part`, and shows both if not.
#define CHECK_CONTAINS(text, part) ::calrt::test::check_contains(text, part, __FILE__, __LINE__)

namespace calrt::test {

#ifdef CALRT_TEST_SANITIZED
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

void check_error(const std::function<void()>& statement, ErrorCode code,
                 std::initializer_list<std::string_view> parts, const char* file, int line);

void check_contains(std::string_view text, std::string_view part, const char* file, int line);

}  // namespace calrt::test
