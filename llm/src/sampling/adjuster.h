#pragma once

#include <span>
#include <vector>

#include "calrt/llm/sampler.h"
#include "sampling/scored_row.h"

namespace calrt {

/// Bans, bias and penalties. They touch few tokens, so they are a sorted list beside the row, which
/// is neither copied nor changed.
class ScoreAdjuster {
 public:
  ScoreAdjuster(const SamplingOptions& options, std::span<const Token> prompt,
                std::span<const Token> banned);

  /// The scores that differ from `logits`, in token order. Valid until the next call.
  std::span<const TokenScore> adjust(const LogitsView& logits);

  /// Counts a token of the last adjust()'s logits as generated. Allocates nothing.
  void record(Token token);

 private:
  struct Entry {
    Token token = 0;
    float bias = 0;
    std::uint32_t times_generated = 0;
    bool seen = false;  ///< In the prompt, or generated.
  };

  bool penalises() const { return repetition_ != 1 || presence_ != 0 || frequency_ != 0; }
  float score(const Entry& entry, float logit) const;

  float repetition_;
  float presence_;
  float frequency_;
  std::vector<Entry> entries_;  ///< One a token, in order.
  std::size_t initial_entries_ = 0;
  std::vector<TokenScore> scores_;
};

}  // namespace calrt
