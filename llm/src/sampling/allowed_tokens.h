#pragma once

#include <span>
#include <vector>

#include "sampling/scored_row.h"
#include "sampling/shortlist.h"
#include "sampling/token_filter.h"

namespace calrt {

/// By score, then by lowest id.
inline bool ranks_before(const TokenScore& a, const TokenScore& b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
}

/// Finds a row's allowed tokens, best first, and only as far as it is asked to. Where many tokens
/// are allowed, asking about the best few settles a draw. Where few are, the filter lists them
/// quickly. Not knowing which it is, this tries both in turn, each time with more effort.
class AllowedTokens {
 public:
  /// Comes first for each token. All three must stay valid, and `shortlist` is only scratch space.
  /// `wanted` is how many allowed tokens are likely to be needed.
  void start(ScoredRow& row, Shortlist& shortlist, TokenFilter& filter, std::uint32_t wanted);

  /// Asks about more tokens, up to as many again as so far. Not once is_complete().
  void extend();
  /// Has the filter list all that it allows, if `effort` suffices.
  void try_listing(std::size_t effort);

  /// Whether found() has every allowed token.
  bool is_complete() const { return is_complete_; }
  /// Allowed tokens with a usable score. No other allowed token ranks before any of them.
  std::span<const TokenScore> found() const { return found_; }
  /// Those that were asked about in vain, best first.
  std::span<const TokenScore> refused() const { return refused_; }
  /// The last that was asked about. Every token that is yet to be ranks after it.
  const TokenScore& last() const { return last_; }
  /// What no token that is yet to be asked about scores above.
  float bound() const {
    return next_ < candidates_.size() ? candidates_[next_].score : last_.score;
  }

 private:
  void refill();

  ScoredRow* row_ = nullptr;
  Shortlist* shortlist_ = nullptr;
  TokenFilter* filter_ = nullptr;
  std::vector<TokenScore> candidates_;  ///< Best first.
  std::size_t next_ = 0;
  std::uint32_t batch_ = 0;  ///< How many of the row's best the next refill takes.
  std::size_t refills_ = 0;
  std::vector<TokenScore> found_;
  std::vector<TokenScore> refused_;
  TokenScore last_;
  std::vector<Token> listed_;
  bool is_complete_ = false;
};

}  // namespace calrt
