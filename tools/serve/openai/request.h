#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/model_text.h"

namespace calrt::tools {

/// The API's default for /v1/completions. A chat has none.
inline constexpr std::uint32_t kDefaultCompletionTokens = 16;
/// The most that a request's prompts times its `n` may come to.
inline constexpr std::uint32_t kMaxChoices = 128;
/// The most tokens and alternatives to them that a reply's choices echo together, and the most that
/// several choices generate with log-probabilities.
inline constexpr std::size_t kMaxListedTokens = std::size_t{1} << 20;

enum class Endpoint : std::uint8_t { Chat, Completions };

/// A prompt as a completion's choices repeat it.
struct Echo {
  std::string text;
  std::vector<Token> tokens;
};

/// What a request says about the form of its reply.
struct ReplyFormat {
  Endpoint endpoint = Endpoint::Chat;
  bool stream = false;
  bool include_usage = false;
  bool logprobs = false;
  bool token_ids = false;
  bool separate_reasoning = false;
  std::optional<std::size_t> dropped_messages;  ///< Told where truncate_history is on.
  std::size_t prompts = 1;
  std::size_t choices_per_prompt = 1;
  std::vector<Echo> echoes;  ///< One for each prompt, or none.

  std::size_t choices() const { return prompts * choices_per_prompt; }
};

struct ApiRequest {
  GenerationRequest generation;  ///< For the first choice.
  ReplyFormat format;
  std::vector<std::vector<Token>> later_prompts;

  /// The choices are in the order of their prompts.
  GenerationRequest generation_for(std::size_t choice) const;
};

/// Reads a request's JSON body, and tokenizes its prompt. Whatever is wrong with it is an ApiError.
/// `separates_reasoning` holds for a chat that gives no reasoning_format.
ApiRequest parse_request(Endpoint endpoint, std::string_view body, const ModelText& model,
                         std::uint32_t vocabulary, std::optional<std::uint32_t> context_length = {},
                         bool separates_reasoning = false);

}  // namespace calrt::tools
