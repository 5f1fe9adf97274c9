#include "sampling/adjuster.h"

#include <algorithm>

namespace calrt {

ScoreAdjuster::ScoreAdjuster(std::span<const LogitBias> biases, std::span<const Token> banned) {
  std::vector<LogitBias> parts(biases.begin(), biases.end());
  for (const Token token : banned) parts.push_back({token, kMinusInfinity});
  std::stable_sort(parts.begin(), parts.end(),
                   [](const LogitBias& a, const LogitBias& b) { return a.token < b.token; });
  for (const LogitBias& part : parts) {
    if (entries_.empty() || entries_.back().token != part.token) entries_.push_back({part.token});
    entries_.back().bias += part.bias;
  }
  scores_.resize(entries_.size());
}

std::span<const TokenScore> ScoreAdjuster::adjust(const LogitsView& logits,
                                                  const Penalties* penalties) {
  std::size_t count = 0;
  for (const auto& [token, bias] : entries_) {
    if (token >= logits.size()) break;
    const float logit = load_logit(logits, token);
    scores_[count++] = {token, logit,
                        penalties ? penalties->score(token, logit + bias) : logit + bias};
  }
  return std::span(scores_).first(count);
}

}  // namespace calrt
