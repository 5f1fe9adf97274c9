#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// EBNF for JSON strings, quotes included. XGrammar's own lets a control character into a string
// with a length or a pattern, February 30 into a date, and a named key in again by an escape.
namespace calrt {

/// The rules that the others refer to. They replace XGrammar's rule kEscapeRule.
std::string_view shared_string_rules();
inline constexpr std::string_view kEscapeRule = "basic_escape";

std::string string_of_length(std::uint64_t min, std::optional<std::uint64_t> max);

/// A key that is none of `names`.
std::string string_other_than(std::span<const std::string> names);

/// The regular expression of a `format`, where we have one.
std::optional<std::string> regex_of_format(std::string_view format);
/// Whether JSON Schema defines a format. Any other is only a note.
bool is_standard_format(std::string_view format);

}  // namespace calrt
