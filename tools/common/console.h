#pragma once

#include <string>
#include <string_view>

#include "calrt/error.h"
#include "json/json.h"

namespace calrt::tools {

/// Writes a result to stdout at once. Io if it cannot be written.
void print(std::string_view text);

/// Writes an indented JSON document to stdout.
void print_json(const Json& document);

/// Writes to stderr, and ignores failure: there would be nowhere to report it.
void print_aside(std::string_view text);

bool is_terminal(int descriptor);

/// Whether `descriptor` is a terminal that takes colour, and NO_COLOR is not set.
bool wants_colour(int descriptor);

void log_to_stderr(const std::string& program, bool verbose);

/// {"error": {"code", "message"}}.
Json error_json(const Error& error);

/// Prints the error on stderr, and on stdout too if `as_json`, and returns its exit status.
int report_failure(const std::string& program, const Error& error, bool as_json);

}  // namespace calrt::tools
