#pragma once

#include <string_view>

#include "calrt/llm/generation.h"

namespace calrt {

/// As OpenAI's API has it, which tells a reply that awaits tools from one that is complete.
inline std::string_view finish_reason_of(const GenerationResult& result) {
  const bool awaits_tools =
      !result.message.tool_calls.empty() && result.finish_reason == FinishReason::Stop;
  return awaits_tools ? "tool_calls" : to_string(result.finish_reason);
}

}  // namespace calrt
