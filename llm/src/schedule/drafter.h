#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "calrt/data_type.h"

namespace calrt {

/// Guesses the next tokens: what followed the last few when they last appeared in the context.
class Drafter {
 public:
  /// Appends up to `limit` tokens to `out`. Each call's `history` must extend the last call's.
  void draft(std::span<const Token> history, std::size_t limit, std::vector<Token>& out);

  /// Says how a draft fared. Drafts that keep failing earn ever longer pauses.
  void report(std::size_t accepted);

 private:
  /// For the hash of each n-gram, the index of the token that last followed it. A collision costs
  /// only a wrong guess.
  std::unordered_map<std::uint64_t, std::size_t> followers_;
  std::size_t indexed_ = 0;
  std::uint32_t failures_in_a_row_ = 0;
  std::uint32_t pause_ = 0;
};

}  // namespace calrt
