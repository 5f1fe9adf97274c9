#include "sampling/adjuster.h"

#include <algorithm>
#include <utility>

namespace calrt {

ScoreAdjuster::ScoreAdjuster(std::span<const LogitBias> biases, std::span<const Token> banned) {
  std::vector<Entry> parts;
  parts.reserve(biases.size() + banned.size());
  for (const auto& [token, bias] : biases) parts.push_back({token, bias});
  for (const Token token : banned) parts.push_back({token, kMinusInfinity});
  add(std::move(parts));
}

void ScoreAdjuster::suppress(std::span<const Token> tokens, std::uint64_t count) {
  if (tokens.empty() || count == 0) return;
  std::vector<Entry> parts = std::exchange(entries_, {});
  for (const Token token : tokens) parts.push_back({token, 0, count});
  add(std::move(parts));
}

void ScoreAdjuster::add(std::vector<Entry> parts) {
  std::stable_sort(parts.begin(), parts.end(),
                   [](const Entry& a, const Entry& b) { return a.token < b.token; });
  for (const Entry& part : parts) {
    if (entries_.empty() || entries_.back().token != part.token) entries_.push_back({part.token});
    entries_.back().bias += part.bias;
    entries_.back().banned_until = std::max(entries_.back().banned_until, part.banned_until);
  }
  scores_.resize(entries_.size());
}

std::span<const TokenScore> ScoreAdjuster::adjust(const LogitsView& logits,
                                                  const Penalties* penalties) {
  std::size_t count = 0;
  for (const auto& [token, own_bias, banned_until] : entries_) {
    if (token >= logits.size()) break;
    const float bias = chosen_ < banned_until ? kMinusInfinity : own_bias;
    const float logit = load_logit(logits, token);
    scores_[count++] = {token, logit,
                        penalties ? penalties->score(token, logit + bias) : logit + bias};
  }
  return std::span(scores_).first(count);
}

}  // namespace calrt
