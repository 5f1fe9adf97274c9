#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "calrt/llm/model_text.h"

namespace calrt::tools {

/// The most tokens that either route takes or gives. A text need not fit the model's context.
inline constexpr std::uint32_t kMaxTokenizedTokens = 1U << 20;

/// Each answers a request's JSON body with its reply's, or throws an ApiError or an Error.
std::string tokenize_reply(std::string_view body, const ModelText& model, std::uint32_t vocabulary,
                           std::uint32_t context_length);
std::string detokenize_reply(std::string_view body, const ModelText& model,
                             std::uint32_t vocabulary);

}  // namespace calrt::tools
