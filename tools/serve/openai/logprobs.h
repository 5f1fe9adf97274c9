#pragma once

#include <optional>
#include <span>

#include "calrt/llm/sampler.h"
#include "calrt/llm/tokenizer.h"
#include "json/json.h"
#include "serve/openai/request.h"

namespace calrt::tools {

/// A token's entry in the `logprobs.content` of a chat's choice.
Json chat_logprob_json(const TokenLogprobs& token, const std::optional<Tokenizer>& tokenizer);

/// The `logprobs` of a completion's choice. `offset` counts the characters before the tokens, and
/// moves on.
Json completion_logprobs_json(std::span<const TokenLogprobs> tokens,
                              const std::optional<Tokenizer>& tokenizer, std::size_t& offset);

/// The same for an echoed prompt. `scores` are of its tokens after the first, which has nulls.
Json echo_logprobs_json(const Echo& echo, std::span<const TokenLogprobs> scores,
                        const std::optional<Tokenizer>& tokenizer, std::size_t& offset);

}  // namespace calrt::tools
