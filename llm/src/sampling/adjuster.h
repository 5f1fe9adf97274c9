#pragma once

#include <span>
#include <vector>

#include "calrt/llm/sampler.h"
#include "sampling/penalties.h"
#include "sampling/scored_row.h"

namespace calrt {

/// Bans and bias. They touch few tokens, so they are a sorted list beside the row, which is neither
/// copied nor changed.
class ScoreAdjuster {
 public:
  ScoreAdjuster(std::span<const LogitBias> biases, std::span<const Token> banned);

  /// Those tokens' scores, with any penalties, in token order. Valid until the next call.
  std::span<const TokenScore> adjust(const LogitsView& logits,
                                     const Penalties* penalties = nullptr);

 private:
  std::vector<LogitBias> entries_;  ///< One a token, in order.
  std::vector<TokenScore> scores_;
};

}  // namespace calrt
