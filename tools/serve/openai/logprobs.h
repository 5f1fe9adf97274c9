#pragma once

#include <optional>
#include <span>
#include <string>

#include "calrt/llm/sampler.h"
#include "calrt/llm/tokenizer.h"

namespace calrt::tools {

/// The `logprobs` object of a chat's choice.
std::string chat_logprobs_json(std::span<const TokenLogprobs> tokens,
                               const std::optional<Tokenizer>& tokenizer);

/// That of a completion's choice. `offset` counts the characters before the tokens, and moves on.
std::string completion_logprobs_json(std::span<const TokenLogprobs> tokens,
                                     const std::optional<Tokenizer>& tokenizer,
                                     std::size_t& offset);

}  // namespace calrt::tools
