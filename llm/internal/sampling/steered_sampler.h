#pragma once

#include <cstdint>
#include <span>

#include "calrt/llm/sampler.h"

namespace calrt {

class TokenFilter;

/// A Sampler with what the scheduler needs besides, for constraints, suppression and scoring.
class SteeredSampler : public Sampler {
 public:
  using Sampler::Sampler;

  /// Rules `tokens` out until `count` tokens have been chosen in all. Like a bias, this leaves the
  /// log-probabilities as they are.
  void suppress(std::span<const Token> tokens, std::uint64_t count);

  /// As if what `filter` refuses had a logit of minus infinity.
  Token sample_filtered(const LogitsView& logits, TokenFilter& filter);

  /// Counts a token of the vocabulary, which was generated without sample(), for the penalties.
  void record(Token token);

  /// Makes logprobs() those of a given token, and returns them. It records nothing. A token that
  /// could never be chosen gets minus infinity. InvalidArgument without SamplingOptions::logprobs.
  const TokenLogprobs& score(const LogitsView& logits, Token token);
};

}  // namespace calrt
