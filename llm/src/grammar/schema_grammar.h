#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/constraint.h"

// Each of these adds to `warnings`, and throws as Constraint::check() does.
namespace calrt {

/// The EBNF of the JSON that a schema allows.
std::string schema_grammar(std::string_view schema, const SchemaOptions& options,
                           std::vector<std::string>& warnings);

/// See SchemaOptions::tagged_parameters. The result has no schema in it.
Constraint tagged_parameters_of(std::string_view schema, const SchemaOptions& options,
                                std::vector<std::string>& warnings);

}  // namespace calrt
