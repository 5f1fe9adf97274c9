#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "calrt/data_type.h"

namespace calrt {

struct MergeRule {
  Token left;
  Token right;
  Token result;
};

/// Byte-pair encoding on ids.
class MergeTable {
 public:
  /// Earlier rules bind tighter. Of two rules for one pair, the later counts.
  explicit MergeTable(std::span<const MergeRule> rules = {});

  /// Merges in place, the tightest pair first and the leftmost of equals, until no rule applies.
  /// Returns how many symbols are left.
  std::size_t merge(std::span<Token> symbols) const;

 private:
  std::size_t home_of(std::uint64_t pair) const;
  std::size_t slot_of(std::uint64_t pair) const;
  std::uint32_t rank_of(Token left, Token right) const;
  std::size_t merge_few(std::span<Token> symbols) const;
  std::size_t merge_many(std::span<Token> symbols) const;

  std::vector<std::uint64_t> slots_;  ///< A hash table; each slot packs a pair and its rank.
  int hash_shift_;
  std::vector<Token> results_;  ///< By rank.
};

}  // namespace calrt
