#pragma once

#include <cstdint>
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

  /// Bans `tokens` until `count` tokens have been chosen.
  void suppress(std::span<const Token> tokens, std::uint64_t count);
  void count_chosen_token() { ++chosen_; }

  /// Those tokens' scores, with any penalties, in token order. Valid until the next call.
  std::span<const TokenScore> adjust(const LogitsView& logits,
                                     const Penalties* penalties = nullptr);

 private:
  struct Entry {
    Token token = 0;
    float bias = 0;
    std::uint64_t banned_until = 0;
  };

  void add(std::vector<Entry> parts);

  std::vector<Entry> entries_;  ///< One a token, in order.
  std::uint64_t chosen_ = 0;
  std::vector<TokenScore> scores_;
};

}  // namespace calrt
