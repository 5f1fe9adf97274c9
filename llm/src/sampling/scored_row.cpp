#include "sampling/scored_row.h"

namespace calrt {

void ScoredRow::scan(const LogitsView& logits, std::span<const TokenScore> replaced) {
  logits_ = logits;
  replaced_ = replaced;
  const std::uint32_t blocks = block_count(logits);
  maxima_.resize(blocks);
  replaced_before_.resize(blocks + 1);
  block_maxima(logits, 0, maxima_);

  if (!replaced.empty()) {
    std::uint32_t passed = 0;
    for (std::uint32_t index = 0; index < blocks; ++index) {
      bool changed = false;
      for (; passed < replaced.size() && replaced[passed].token / kLogitBlock == index; ++passed) {
        // The maximum stands unless it was itself replaced, or something now exceeds it.
        changed |= load_logit(logits, replaced[passed].token) == maxima_[index];
        changed |= replaced[passed].score > maxima_[index];
      }
      replaced_before_[index + 1] = passed;
      if (changed) maxima_[index] = largest_of(block(index));
    }
  }
  best_ = largest_of(maxima_);
  if (best_ == kMinusInfinity) fail_no_usable_logit(logits);
}

std::span<const float> ScoredRow::block(std::uint32_t index) {
  const std::span<float> scores = std::span(block_).first(block_size(logits_, index));
  widen_logits(logits_, index, scores);
  if (!replaced_.empty()) {
    for (std::uint32_t i = replaced_before_[index]; i < replaced_before_[index + 1]; ++i) {
      scores[replaced_[i].token % kLogitBlock] = replaced_[i].score;
    }
  }
  return scores;
}

Token ScoredRow::argmax() {
  const std::uint32_t index = index_of(maxima_, best_);
  return index * kLogitBlock + index_of(block(index), best_);
}

}  // namespace calrt
