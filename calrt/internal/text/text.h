#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace calrt {

/// Without leading and trailing ASCII white space.
std::string_view trim(std::string_view text);

/// With ASCII letters in lower case.
std::string to_lower(std::string_view text);

/// The pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

/// A whole decimal or 0x-prefixed hexadecimal number; empty if `text` is anything else.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

/// A finite decimal number; empty if `text` is anything else.
std::optional<double> parse_real(std::string_view text);

/// Safe for a terminal: invalid UTF-8 and control characters, but for those in `kept`, are escaped.
std::string printable(std::string_view text, std::string_view kept = {});

/// Someone's text for use in a message: in quotes, printable, and cut short if it is long.
std::string quote(std::string_view text);

/// "512 B", "5.9 MiB".
std::string format_bytes(std::uint64_t bytes);

/// "[1,1,151936]".
std::string format_shape(std::span<const std::uint64_t> shape);

/// "1 token", "2 tokens".
std::string count_of(std::uint64_t count, std::string_view noun);

}  // namespace calrt
