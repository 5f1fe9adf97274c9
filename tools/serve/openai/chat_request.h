#pragma once

#include <cstdint>
#include <optional>

#include "serve/openai/request.h"
#include "serve/openai/request_fields.h"

namespace calrt::tools {

/// Reads what is particular to /v1/chat/completions, and renders the prompt.
GenerationRequest read_chat(RequestFields& fields, const ModelText& model,
                            std::optional<std::uint32_t> context_length, ReplyFormat& format);

}  // namespace calrt::tools
