#include "calrt/llm/sampler.h"

#include <sys/random.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>

#include "sampling/adjuster.h"
#include "sampling/random.h"
#include "sampling/row_weights.h"
#include "sampling/shortlist.h"
#include "support/fail.h"

namespace calrt {
namespace {

std::uint64_t fresh_seed() {
  std::uint64_t seed = 0;
  if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed) return seed;
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

WeightCurve curve_for(float best, float temperature, float min_p = 0) {
  using Limits = std::numeric_limits<float>;
  const double scale =
      std::clamp<double>(std::numbers::log2e / temperature, Limits::min(), Limits::max());
  return {best, static_cast<float>(scale),
          std::max(std::log2(min_p), WeightCurve::kNegligibleExponent)};
}

}  // namespace

class Sampler::State {
 public:
  State(SamplingOptions options, std::span<const Token> prompt, std::span<const Token> banned)
      : options_(std::move(options)),
        penalties_(options_, prompt),
        adjuster_(options_.logit_bias, banned) {
    if (!is_greedy()) seed_ = options_.seed ? *options_.seed : fresh_seed();
    if (options_.logprobs) {
      bans_.emplace(std::span<const LogitBias>{}, banned);
      logprobs_.top.reserve(*options_.logprobs);
    }
  }

  Token sample(const LogitsView& logits) {
    if (!is_greedy() || options_.logprobs) {
      shortlist_.reserve(logits.size());
      row_weights_.resize(block_count(logits));
    }
    penalties_.fit(logits);
    row_.scan(logits, adjuster_.adjust(logits, &penalties_), &penalties_);
    const Token token = is_greedy() || std::isinf(row_.best()) ? row_.argmax() : draw();
    if (options_.logprobs) find_logprobs(logits, token);
    penalties_.record(token);
    adjuster_.count_chosen_token();
    ++sampled_;
    return token;
  }

  void suppress(std::span<const Token> tokens, std::uint64_t count) {
    adjuster_.suppress(tokens, count);
  }

  const TokenLogprobs& logprobs() const { return logprobs_; }

  const TokenLogprobs& score(const LogitsView& logits, Token token) {
    if (!options_.logprobs) fail(ErrorCode::InvalidArgument, "to score a token, set logprobs");
    shortlist_.reserve(logits.size());
    row_weights_.resize(block_count(logits));
    const bool has_logit = token < logits.size();
    find_logprobs(logits, has_logit ? token : 0);
    const bool is_possible =
        has_logit && row_.block(token / kLogitBlock)[token % kLogitBlock] > kMinusInfinity;
    if (!is_possible) logprobs_.chosen = {token, kMinusInfinity};
    return logprobs_;
  }

 private:
  bool is_greedy() const { return options_.temperature == 0 || options_.top_k == 1; }

  Token draw() {
    const WeightCurve curve = curve_for(row_.best(), options_.temperature);
    // Top-p measures against all the weight, so only the final draw applies min-p.
    const WeightCurve final_curve = curve_for(row_.best(), options_.temperature, options_.min_p);
    const double uniform = uniform_draw(seed_, sampled_);
    if (options_.top_k != 0 && options_.top_k < row_.size()) {
      shortlist_.take_best(row_, options_.top_k);
      if (options_.top_p < 1) shortlist_.keep_nucleus(curve, options_.top_p);
    } else if (options_.top_p < 1) {
      shortlist_.take_nucleus(row_, curve, row_weights_.total(row_, curve), options_.top_p);
    } else {
      return row_weights_.draw(row_, final_curve, uniform);
    }
    double point = uniform * shortlist_.weigh(final_curve);
    return shortlist_.tokens()[locate(shortlist_.weights(), point)];
  }

  void find_logprobs(const LogitsView& logits, Token chosen) {
    row_.scan(logits, bans_->adjust(logits));
    std::vector<TokenLogprob>& top = logprobs_.top;
    top.clear();
    if (std::isinf(row_.best())) {  // The first infinite logit has all the probability.
      const Token certain = row_.argmax();
      logprobs_.chosen = {chosen, chosen == certain ? 0 : kMinusInfinity};
      if (*options_.logprobs > 0) top.push_back({certain, 0});
      return;
    }

    const double log_total = std::log(row_weights_.total(row_, curve_for(row_.best(), 1)));
    const auto logprob = [&](float logit) {
      return (logit - row_.best()) - static_cast<float>(log_total);
    };
    logprobs_.chosen = {chosen, logprob(load_logit(logits, chosen))};
    if (*options_.logprobs == 0) return;

    // Sorted as logits, since two that differ can round to one log-probability.
    shortlist_.take_best(row_, *options_.logprobs);
    for (const Token token : shortlist_.tokens()) top.push_back({token, load_logit(logits, token)});
    std::sort(top.begin(), top.end(), [](const TokenLogprob& a, const TokenLogprob& b) {
      return a.logprob > b.logprob || (a.logprob == b.logprob && a.token < b.token);
    });
    for (TokenLogprob& entry : top) entry.logprob = logprob(entry.logprob);
  }

  SamplingOptions options_;
  Penalties penalties_;
  ScoreAdjuster adjuster_;
  std::optional<ScoreAdjuster> bans_;  ///< All that log-probabilities take into account.
  std::uint64_t seed_ = 0;
  std::uint64_t sampled_ = 0;
  TokenLogprobs logprobs_;

  // Scratch space, which carries nothing from one call to the next.
  ScoredRow row_;
  Shortlist shortlist_;
  RowWeights row_weights_;
};

Sampler::Sampler(SamplingOptions options, std::span<const Token> prompt,
                 std::span<const Token> banned) {
  validate(options);
  state_ = std::make_unique<State>(std::move(options), prompt, banned);
}

Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

void Sampler::suppress(std::span<const Token> tokens, std::uint64_t count) {
  state_->suppress(tokens, count);
}

Token Sampler::sample(const LogitsView& logits) { return state_->sample(logits); }

const TokenLogprobs& Sampler::logprobs() const { return state_->logprobs(); }

const TokenLogprobs& Sampler::score(const LogitsView& logits, Token token) {
  return state_->score(logits, token);
}

}  // namespace calrt
