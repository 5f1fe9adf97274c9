#include "sampling/scored_row.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace calrt {

void ScoredRow::scan(const LogitsView& logits, std::span<const TokenScore> replaced,
                     Penalties* penalties) {
  logits_ = logits;
  replaced_ = replaced;
  penalties_ = penalties && penalties->is_active() ? penalties : nullptr;
  const std::uint32_t blocks = block_count(logits);
  maxima_.resize(blocks);
  replaced_before_.resize(blocks + 1);
  block_maxima(logits, 0, maxima_);

  if (penalties_ && penalties_->can_raise()) {
    for (std::uint32_t index = 0; index < blocks; ++index) {
      if (is_penalised(index)) maxima_[index] = penalties_->bound(index, maxima_[index]);
    }
  }
  if (!replaced.empty()) apply_replacements();
  find_best();
  if (best_ == kMinusInfinity) fail_no_usable_logit(logits);
}

void ScoredRow::strike(std::span<const TokenScore> tokens) {
  with_struck_.clear();
  for (const TokenScore& entry : tokens) {
    with_struck_.push_back({entry.token, load_logit(logits_, entry.token), kMinusInfinity});
  }
  with_struck_.insert(with_struck_.end(), replaced_.begin(), replaced_.end());
  std::ranges::stable_sort(with_struck_, {}, &TokenScore::token);
  const auto is_same = [](const TokenScore& a, const TokenScore& b) { return a.token == b.token; };
  with_struck_.erase(std::unique(with_struck_.begin(), with_struck_.end(), is_same),
                     with_struck_.end());
  scan(logits_, with_struck_, penalties_);
}

// Reads the block with the highest bound, until that bound turns out to be a score.
void ScoredRow::find_best() {
  best_ = largest_of(maxima_);
  while (penalties_ && best_ > kMinusInfinity) {
    const std::uint32_t index = index_of(maxima_, best_);
    if (is_penalised(index)) block(index);
    if (maxima_[index] == best_) return;
    best_ = largest_of(maxima_);
  }
}

void ScoredRow::apply_replacements() {
  std::fill(replaced_before_.begin(), replaced_before_.end(), 0);
  for (const TokenScore& entry : replaced_) ++replaced_before_[entry.token / kLogitBlock + 1];
  std::partial_sum(replaced_before_.begin(), replaced_before_.end(), replaced_before_.begin());

  // A block's maximum stands unless it was itself replaced, or something now exceeds it.
  for (std::size_t i = 0; i < replaced_.size();) {
    const TokenScore& entry = replaced_[i++];
    const std::uint32_t index = entry.token / kLogitBlock;
    if (entry.logit == maxima_[index] || entry.score > maxima_[index]) {
      maxima_[index] = largest_of(block(index));
      i = replaced_before_[index + 1];
    }
  }
}

std::span<const float> ScoredRow::block(std::uint32_t index) {
  const std::span<const float> scores = part(index, 0, kLogitBlock);
  if (is_penalised(index)) maxima_[index] = largest_of(scores);
  return scores;
}

ScoredRow::Stretch ScoredRow::reaching(std::uint32_t index, float floor) {
  // A penalty may have lifted a lower logit to the floor.
  const bool may_rise = is_penalised(index) && penalties_->can_raise();
  unsigned groups = may_rise ? 0xFF : groups_reaching(logits_, index, floor);
  for (const TokenScore& entry : replaced_in(index)) {
    groups |= unsigned{entry.score >= floor} << (entry.token % kLogitBlock / kLogitGroup);
  }
  const std::uint32_t begin = std::countr_zero(groups) * kLogitGroup;
  const std::uint32_t end = std::bit_width(groups) * kLogitGroup;
  return {index * kLogitBlock + begin, part(index, begin, end, may_rise ? kMinusInfinity : floor)};
}

Token ScoredRow::argmax() {
  const Stretch stretch = reaching(index_of(maxima_, best_), best_);
  return stretch.first + index_of(stretch.scores, best_);
}

std::span<const TokenScore> ScoredRow::replaced_in(std::uint32_t index) const {
  if (replaced_.empty()) return {};
  return replaced_.first(replaced_before_[index + 1]).subspan(replaced_before_[index]);
}

std::span<const float> ScoredRow::part(std::uint32_t index, std::uint32_t begin, std::uint32_t end,
                                       float floor) {
  const std::span<float> scores =
      std::span(block_).first(std::min(end, block_size(logits_, index))).subspan(begin);
  widen_logits(logits_, index * kLogitBlock + begin, scores);
  if (is_penalised(index)) penalties_->apply(index * kLogitBlock + begin, scores, floor);
  for (const TokenScore& entry : replaced_in(index))
    block_[entry.token % kLogitBlock] = entry.score;
  return scores;
}

}  // namespace calrt
