#pragma once

#include <string_view>

#include "jinja/syntax.h"

namespace calrt::jinja {

/// Fills `program` from a source whose lines end in "\n". `line` follows the work, so that it
/// locates an Error.
void parse_program(std::string_view source, Program& program, int& line);

}  // namespace calrt::jinja
