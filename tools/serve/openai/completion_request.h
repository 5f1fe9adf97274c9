#pragma once

#include <cstdint>
#include <optional>

#include "request/request_fields.h"
#include "serve/openai/request.h"

namespace calrt::tools {

/// Reads what is particular to /v1/completions, and tokenizes its prompts. `request` has its `n`.
void read_completion(RequestFields& fields, const ModelText& model, std::uint32_t vocabulary,
                     std::optional<std::uint32_t> context_length, ApiRequest& request);

}  // namespace calrt::tools
