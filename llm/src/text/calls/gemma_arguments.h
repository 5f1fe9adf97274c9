#pragma once

#include <string_view>

#include "calrt/llm/constraint.h"

namespace calrt {

/// The values of a JSON schema, in ArgumentStyle::Gemma. A keyword that this spelling cannot
/// enforce is Unsupported if the options are strict, and otherwise gets a warning.
Constraint gemma_arguments(std::string_view schema, const SchemaOptions& options);

}  // namespace calrt
