#include "calrt/llm/sampler.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "sampling/adjuster.h"
#include "sampling/drawer.h"
#include "sampling/filtered_drawer.h"
#include "sampling/random.h"
#include "sampling/steered_sampler.h"
#include "support/fail.h"

namespace calrt {
namespace {

std::uint64_t fresh_seed() {
  thread_local std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

}  // namespace

class Sampler::State {
 public:
  State(SamplingOptions options, std::span<const Token> prompt, std::span<const Token> banned)
      : options_(std::move(options)),
        penalties_(options_, prompt),
        adjuster_(options_.logit_bias, banned) {
    if (!is_greedy(options_)) seed_ = options_.seed ? *options_.seed : fresh_seed();
    if (options_.logprobs) {
      bans_.emplace(std::span<const LogitBias>{}, banned);
      logprobs_.top.reserve(*options_.logprobs);
    }
  }

  Token sample(const LogitsView& logits, TokenFilter* filter) {
    if (!is_greedy(options_) || options_.logprobs || filter != nullptr) drawer_.reserve(logits);
    penalties_.fit(logits.size());
    drawer_.row.scan(logits, adjuster_.adjust(logits, &penalties_), &penalties_);
    const Token token = filter != nullptr ? filtered_.draw(*filter, seed_, sampled_)
                                          : drawer_.draw(options_, uniform_draw(seed_, sampled_));
    if (options_.logprobs) find_logprobs(logits, token);
    penalties_.record(token);
    adjuster_.count_chosen_token();
    ++sampled_;
    return token;
  }

  void suppress(std::span<const Token> tokens, std::uint64_t count) {
    adjuster_.suppress(tokens, count);
  }

  void record(Token token) {
    penalties_.fit(token + 1);
    penalties_.record(token);
    adjuster_.count_chosen_token();
  }

  const TokenLogprobs& logprobs() const { return logprobs_; }

  const TokenLogprobs& score(const LogitsView& logits, Token token) {
    if (!options_.logprobs) fail(ErrorCode::InvalidArgument, "to score a token, set logprobs");
    drawer_.reserve(logits);
    const bool has_logit = token < logits.size();
    find_logprobs(logits, has_logit ? token : 0);
    const bool is_possible =
        has_logit && drawer_.row.block(token / kLogitBlock)[token % kLogitBlock] > kMinusInfinity;
    if (!is_possible) logprobs_.chosen = {token, kMinusInfinity};
    return logprobs_;
  }

 private:
  void find_logprobs(const LogitsView& logits, Token chosen) {
    ScoredRow& row = drawer_.row;
    row.scan(logits, bans_->adjust(logits));
    std::vector<TokenLogprob>& top = logprobs_.top;
    top.clear();
    if (std::isinf(row.best())) {  // The first infinite logit has all the probability.
      const Token certain = row.argmax();
      logprobs_.chosen = {chosen, chosen == certain ? 0 : kMinusInfinity};
      if (*options_.logprobs > 0) top.push_back({certain, 0});
      return;
    }

    const double log_total = std::log(drawer_.weights.total(row, curve_for(row.best(), 1)));
    const auto logprob = [&](float logit) {
      return (logit - row.best()) - static_cast<float>(log_total);
    };
    logprobs_.chosen = {chosen, logprob(load_logit(logits, chosen))};
    if (*options_.logprobs == 0) return;

    // Sorted as logits, since two that differ can round to one log-probability.
    drawer_.shortlist.take_best(row, *options_.logprobs);
    for (const Token token : drawer_.shortlist.tokens())
      top.push_back({token, load_logit(logits, token)});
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
  Drawer drawer_;
  FilteredDrawer filtered_{options_, drawer_};
};

Sampler::Sampler(SamplingOptions options, std::span<const Token> prompt,
                 std::span<const Token> banned) {
  validate(options);
  state_ = std::make_unique<State>(std::move(options), prompt, banned);
}

Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

void SteeredSampler::suppress(std::span<const Token> tokens, std::uint64_t count) {
  state_->suppress(tokens, count);
}

Token Sampler::sample(const LogitsView& logits) { return state_->sample(logits, nullptr); }

Token SteeredSampler::sample_filtered(const LogitsView& logits, TokenFilter& filter) {
  return state_->sample(logits, &filter);
}

void SteeredSampler::record(Token token) { state_->record(token); }

const TokenLogprobs& Sampler::logprobs() const { return state_->logprobs(); }

const TokenLogprobs& SteeredSampler::score(const LogitsView& logits, Token token) {
  return state_->score(logits, token);
}

}  // namespace calrt
