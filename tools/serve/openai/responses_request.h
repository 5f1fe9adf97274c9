#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "calrt/llm/model_text.h"

namespace calrt::tools {

struct ResponsesRequest {
  GenerationRequest generation;
  bool stream = false;
  std::string settings;  ///< A JSON object: the fields that a response repeats.
};

/// Reads the body of /v1/responses, and renders its prompt. Whatever is wrong is an ApiError.
ResponsesRequest parse_responses_request(std::string_view body, const ModelText& model,
                                         std::uint32_t vocabulary,
                                         std::optional<std::uint32_t> context_length = {});

}  // namespace calrt::tools
