#include "sampling/adjuster.h"

#include <algorithm>

namespace calrt {

ScoreAdjuster::ScoreAdjuster(const SamplingOptions& options, std::span<const Token> prompt,
                             std::span<const Token> banned)
    : repetition_(options.repetition_penalty),
      presence_(options.presence_penalty),
      frequency_(options.frequency_penalty) {
  std::vector<Entry> parts;
  for (const LogitBias& entry : options.logit_bias) parts.push_back({entry.token, entry.bias});
  for (const Token token : banned) parts.push_back({token, kMinusInfinity});
  if (repetition_ != 1) {
    for (const Token token : prompt) parts.push_back({.token = token, .seen = true});
  }
  std::stable_sort(parts.begin(), parts.end(),
                   [](const Entry& a, const Entry& b) { return a.token < b.token; });
  for (const Entry& part : parts) {
    if (entries_.empty() || entries_.back().token != part.token) entries_.push_back({part.token});
    entries_.back().bias += part.bias;
    entries_.back().seen |= part.seen;
  }
  initial_entries_ = entries_.size();
}

inline float ScoreAdjuster::score(const Entry& entry, float logit) const {
  float value = logit + entry.bias;
  if (entry.seen) {
    // A lookup, because a branch on the sign would be mispredicted half of the time.
    const float by_sign[] = {value / repetition_, value * repetition_};
    value = by_sign[value < 0];
  }
  const auto times = static_cast<float>(entry.times_generated);
  return value - (presence_ * static_cast<float>(entry.times_generated > 0) + frequency_ * times);
}

std::span<const TokenScore> ScoreAdjuster::adjust(const LogitsView& logits) {
  // Room for every token that could ever be recorded. It costs address space, not memory.
  const std::size_t most = initial_entries_ + (penalises() ? logits.size() : 0);
  entries_.reserve(most);
  scores_.reserve(most);

  scores_.resize(entries_.size());
  std::size_t count = 0;
  for (const Entry& entry : entries_) {
    if (entry.token >= logits.size()) break;
    const float logit = load_logit(logits, entry.token);
    scores_[count++] = {entry.token, logit, score(entry, logit)};
  }
  return std::span(scores_).first(count);
}

void ScoreAdjuster::record(Token token) {
  if (!penalises()) return;
  auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                    [token](const Entry& other) { return other.token < token; });
  if (entry == entries_.end() || entry->token != token) entry = entries_.insert(entry, {token});
  entry->seen = true;
  ++entry->times_generated;
}

}  // namespace calrt
