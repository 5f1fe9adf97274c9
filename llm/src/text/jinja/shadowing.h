#pragma once

#include "text/jinja/syntax.h"

namespace calrt::jinja {

/// Jinja2 resolves names when it compiles. If a scope sets a name before it reads it, outside any
/// "if", and no outer scope mentions it, the name is undefined until then, even if the caller gave
/// a variable of that name. Inner scopes can see this. The evaluator resolves names as it runs, so
/// this starts each such scope by setting the name to undefined.
void shadow_callers_variables(SyntaxTree& tree);

}  // namespace calrt::jinja
