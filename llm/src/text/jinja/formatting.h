#pragma once

#include "text/jinja/value.h"

namespace calrt::jinja {

/// `pattern % values`, with %s, %d and %%.
Value format_percents(const Text& pattern, const Values& values);

/// `pattern.format(...)`, with {}, {0}, {name}, {{ and }}.
Value format_braces(const Text& pattern, const Values& positional, const Dict& keywords);

}  // namespace calrt::jinja
