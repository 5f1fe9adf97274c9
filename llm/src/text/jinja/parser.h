#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace calrt::jinja {

/// Fills `tree` from a source whose lines end in "\n". `line` follows the work, so that it
/// locates an Error.
void parse_tree(std::string_view source, SyntaxTree& tree, int& line);

}  // namespace calrt::jinja
