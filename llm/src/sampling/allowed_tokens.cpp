#include "sampling/allowed_tokens.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace calrt {
namespace {

// These change speed, not results.
constexpr std::uint32_t kSmallestBatch = 16;
constexpr std::uint32_t kBatchGrowth = 8;
constexpr std::size_t kAnyEffort = std::numeric_limits<std::size_t>::max();

}  // namespace

void AllowedTokens::start(ScoredRow& row, Shortlist& shortlist, TokenFilter& filter,
                          std::uint32_t wanted) {
  row_ = &row;
  shortlist_ = &shortlist;
  filter_ = &filter;
  candidates_.assign(1, {.token = row.argmax(), .score = row.best()});
  next_ = 0;
  batch_ = std::max(wanted, kSmallestBatch);
  refills_ = 0;
  found_.clear();
  refused_.clear();
  is_complete_ = false;
  extend();
}

void AllowedTokens::extend() {
  if (next_ == candidates_.size()) refill();
  const std::size_t asked = found_.size() + refused_.size();
  const std::size_t end = std::min(candidates_.size(), next_ + std::max<std::size_t>(asked, 1));
  while (!is_complete_ && next_ < end) {
    last_ = candidates_[next_++];
    (filter_->allows(last_.token) ? found_ : refused_).push_back(last_);
  }
}

void AllowedTokens::refill() {
  // A shortlist cannot rank infinite scores, and ranking most of a row is slower than listing.
  if (std::isinf(row_->best()) || batch_ > row_->size() / 2) return try_listing(kAnyEffort);
  // If most have been allowed so far, there are too many to list.
  if (refills_++ > 0 && found_.size() <= refused_.size()) try_listing(batch_);
  if (is_complete_) return;

  shortlist_->take_best(*row_, batch_);
  batch_ *= kBatchGrowth;
  candidates_.clear();
  next_ = 0;
  for (std::size_t i = 0; i < shortlist_->tokens().size(); ++i) {
    const TokenScore candidate{.token = shortlist_->tokens()[i], .score = shortlist_->scores()[i]};
    if (ranks_before(last_, candidate)) candidates_.push_back(candidate);
  }
  std::ranges::sort(candidates_, ranks_before);
}

void AllowedTokens::try_listing(std::size_t effort) {
  if (is_complete_ || !filter_->list_allowed(effort, listed_)) return;
  is_complete_ = true;
  found_.clear();
  std::span<const float> scores;
  std::uint32_t block = 0;
  for (const Token token : listed_) {
    if (token >= row_->size()) break;
    if (scores.empty() || block != token / kLogitBlock) {
      block = token / kLogitBlock;
      scores = row_->block(block);
    }
    const float score = scores[token % kLogitBlock];
    if (score > kMinusInfinity) found_.push_back({.token = token, .score = score});
  }
}

}  // namespace calrt
