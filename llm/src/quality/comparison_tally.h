#pragma once

#include <cstdint>
#include <span>

#include "calrt/llm/perplexity.h"
#include "quality/divergence.h"
#include "quality/text_tokens.h"

namespace calrt {

/// Sums up how two models differ over a text, and keeps the worst places.
class ComparisonTally {
 public:
  ComparisonTally(Tokenizer tokenizer, std::uint32_t most_places)
      : tokenizer_(std::move(tokenizer)), most_places_(most_places) {}

  /// Takes a token for each of the model's log-probabilities, from the index `begin` on.
  void add(const TextTokens& text, std::uint64_t begin, std::span<const float> model,
           std::span<const float> against, std::span<const RowDivergence> rows);

  TextComparison result() const;

 private:
  TokenPrediction prediction_of(float logprob, const LikeliestToken& likeliest) const;

  Tokenizer tokenizer_;
  std::uint32_t most_places_;
  double count_ = 0;
  double against_sum_ = 0;
  double kl_sum_ = 0;
  double kl_max_ = 0;
  double agreements_ = 0;
  std::vector<TextPlace> places_;
};

}  // namespace calrt
