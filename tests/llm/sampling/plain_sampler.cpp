#include "llm/sampling/plain_sampler.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace calrt::test {
namespace {

void plain_adjust(std::vector<float>& logits, const SamplingOptions& options,
                  const History& history) {
  for (const LogitBias& entry : options.logit_bias) logits.at(entry.token) += entry.bias;
  std::set<Token> seen(history.prompt.begin(), history.prompt.end());
  std::map<Token, float> times;
  for (const Token token : history.generated) {
    seen.insert(token);
    times[token] += 1;
  }
  for (const Token token : seen) {
    float& logit = logits.at(token);
    logit = logit < 0 ? logit * options.repetition_penalty : logit / options.repetition_penalty;
  }
  for (const auto& [token, count] : times) {
    logits[token] -= options.presence_penalty + options.frequency_penalty * count;
  }
  for (const Token token : history.banned) logits.at(token) = -INFINITY;
}

}  // namespace

std::vector<double> plain_probabilities(std::vector<float> logits, const SamplingOptions& options,
                                        const History& history) {
  plain_adjust(logits, options, history);
  std::vector<Token> ranked;
  for (Token token = 0; token < logits.size(); ++token) {
    if (logits[token] > -INFINITY) ranked.push_back(token);
  }
  const float* const scores = logits.data();
  std::stable_sort(ranked.data(), ranked.data() + ranked.size(),
                   [scores](Token a, Token b) { return scores[a] > scores[b]; });
  if (options.top_k != 0 && options.top_k < ranked.size()) ranked.resize(options.top_k);

  std::vector<double> chances(logits.size());
  if (options.temperature == 0) {
    chances[ranked.at(0)] = 1;
    return chances;
  }
  const double best = logits[ranked.at(0)];
  const auto weight = [&](Token token) {
    return std::exp((logits[token] - best) / options.temperature);
  };
  double total = 0;
  for (const Token token : ranked) total += weight(token);
  double kept = 0;
  for (const Token token : ranked) {
    if (kept > 0 && options.top_p < 1 && kept >= options.top_p * total) break;
    if (weight(token) < options.min_p) break;
    kept += chances[token] = weight(token);
  }
  for (double& chance : chances) chance /= kept;
  return chances;
}

}  // namespace calrt::test
