#include "sampling/penalties.h"

#include <algorithm>
#include <bit>

namespace calrt {

static_assert(kLogitGroup == 64, "a group's tokens are the bits of one word");

Penalties::Penalties(const SamplingOptions& options, std::span<const Token> prompt)
    : repetition_(options.repetition_penalty),
      presence_(options.presence_penalty),
      frequency_(options.frequency_penalty) {
  if (repetition_ != 1) prompt_.assign(prompt.begin(), prompt.end());
}

void Penalties::fit(std::uint32_t size) {
  const std::size_t blocks = (std::size_t{size} + kLogitBlock - 1) / kLogitBlock;
  if (!is_active() || blocks <= blocks_.size()) return;
  const std::size_t tokens = blocks * kLogitBlock;
  if (presence_ != 0 || frequency_ != 0) times_generated_.resize(tokens);
  seen_.resize(tokens / kLogitGroup);
  blocks_.resize(blocks);
  for (const Token token : prompt_) {
    if (token < tokens) mark(token);
  }
}

void Penalties::mark(Token token) {
  seen_[token / kLogitGroup] |= std::uint64_t{1} << (token % kLogitGroup);
  blocks_[token / kLogitBlock].is_touched = true;
}

inline float Penalties::subtracted_from(Token token) const {
  const std::uint32_t times = times_generated_.empty() ? 0 : times_generated_[token];
  return presence_ * static_cast<float>(times > 0) + frequency_ * static_cast<float>(times);
}

inline float Penalties::scaled(float logit) const {
  // A lookup, because a branch on the sign would be mispredicted half of the time.
  const float by_sign[] = {logit / repetition_, logit * repetition_};
  return by_sign[logit < 0];
}

void Penalties::record(Token generated) {
  if (!is_active()) return;
  mark(generated);
  if (!times_generated_.empty()) ++times_generated_[generated];
  float& least = blocks_[generated / kLogitBlock].least_subtracted;
  least = std::min(least, subtracted_from(generated));
}

float Penalties::bound(std::uint32_t block, float largest) const {
  return std::max(largest, std::max(largest, scaled(largest)) - blocks_[block].least_subtracted);
}

float Penalties::score(Token token, float logit) const {
  const bool is_seen =
      is_active() && (seen_[token / kLogitGroup] >> (token % kLogitGroup) & 1) != 0;
  return is_seen ? scaled(logit) - subtracted_from(token) : logit;
}

void Penalties::apply(Token first, std::span<float> logits, float floor) {
  for (std::uint32_t start = 0; start < logits.size(); start += kLogitGroup) {
    for (auto bits = seen_[(first + start) / kLogitGroup]; bits != 0; bits &= bits - 1) {
      const std::uint32_t index = start + std::countr_zero(bits);
      if (index >= logits.size()) return;
      if (logits[index] < floor) continue;
      logits[index] = scaled(logits[index]) - subtracted_from(first + index);
      ++applied_;
    }
  }
}

}  // namespace calrt
