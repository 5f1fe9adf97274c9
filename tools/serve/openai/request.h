#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "calrt/llm/model_text.h"

namespace calrt::tools {

/// The most alternatives that a request may ask log-probabilities for.
inline constexpr std::uint32_t kMaxTopLogprobs = 20;
/// The API's default for /v1/completions. A chat has none.
inline constexpr std::uint32_t kDefaultCompletionTokens = 16;

enum class Endpoint : std::uint8_t { Chat, Completions };

/// What a request says about the form of its reply.
struct ReplyFormat {
  Endpoint endpoint = Endpoint::Chat;
  bool stream = false;
  bool include_usage = false;
  bool logprobs = false;
  bool token_ids = false;
  bool separate_reasoning = false;
  std::optional<std::size_t> dropped_messages;  ///< Told where truncate_history is on.
};

struct ApiRequest {
  GenerationRequest generation;
  ReplyFormat format;
};

/// Reads a request's JSON body, and tokenizes its prompt. Whatever is wrong with it is an ApiError.
/// `separates_reasoning` holds for a chat that gives no reasoning_format.
ApiRequest parse_request(Endpoint endpoint, std::string_view body, const ModelText& model,
                         std::uint32_t vocabulary, std::optional<std::uint32_t> context_length = {},
                         bool separates_reasoning = false);

}  // namespace calrt::tools
