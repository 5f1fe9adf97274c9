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

/// The same in ArgumentStyle::Gemma. Its quote must be the grammar's marked tag.
std::string gemma_grammar(std::string_view schema, const SchemaOptions& options,
                          std::vector<std::string>& warnings);

inline constexpr std::string_view kEndOfParameter = "</parameter>";

/// See SchemaOptions::tagged_parameters. The result has no schema in it, and kEndOfParameter must
/// be the marked tag of its grammar.
Constraint tagged_parameters_of(std::string_view schema, const SchemaOptions& options,
                                std::vector<std::string>& warnings);

}  // namespace calrt
