#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "llm/logits/stored_row.h"
#include "llm/sampling/plain_sampler.h"
#include "sampling/random.h"
#include "sampling/score_kernels.h"
#include "sampling/shortlist.h"

namespace calrt::test {
namespace {

template <typename Value>
Value one_of(std::mt19937& random, std::initializer_list<Value> values) {
  return values.begin()[random() % values.size()];
}

/// Values that bf16 holds exactly: level or peaked, around 0 or all negative, some unusable.
std::vector<float> random_logits(std::mt19937& random, std::size_t size) {
  std::normal_distribution<float> normal(one_of(random, {0.F, -100.F}),
                                         one_of(random, {0.01F, 1.F, 2.5F, 30.F}));
  std::vector<float> logits(size);
  for (float& logit : logits) logit = normal(random);
  for (int peaks = one_of(random, {0, 8}); peaks > 0; --peaks) logits[random() % size] += 12;
  for (std::size_t holes = size / 20; holes > 0; --holes) {
    logits[random() % size] = one_of(random, {kNan, -kNan, -kInf, -1e30F});
  }
  for (float& logit : logits) logit = Bf16::from_float(logit).to_float();
  return logits;
}

SamplingOptions random_options(std::mt19937& random) {
  return {.temperature = one_of(random, {0.F, 0.1F, 0.8F, 1.F, 1.F, 5.F}),
          .top_k = one_of(random, {0U, 0U, 0U, 2U, 5U, 40U, 700U}),
          .top_p = one_of(random, {1.F, 1.F, 0.F, 0.31F, 0.91F, 0.987F}),
          .min_p = one_of(random, {0.F, 0.F, 0.05F, 1.F}),
          .repetition_penalty = one_of(random, {1.F, 1.3F, 0.5F}),
          .presence_penalty = one_of(random, {0.F, 1.5F, -1.F}),
          .frequency_penalty = one_of(random, {0.F, 0.5F}),
          .seed = random()};
}

/// Whether `token` is the one that `uniform` falls on, with the chances laid out in token order.
bool is_drawn_by(double uniform, const std::vector<double>& chances, Token token) {
  constexpr double kRounding = 1e-5;
  const double before = std::accumulate(chances.begin(), chances.begin() + token, 0.0);
  return chances.at(token) > 0 && uniform > before - kRounding &&
         uniform < before + chances[token] + kRounding;
}

TEST_CASE("the random numbers are those of SplitMix64") {
  CHECK(uniform_draw(0, 0) == static_cast<double>(0xE220A8397B1DCDAFU >> 11) * 0x1p-53);
  CHECK(uniform_draw(0, 1) == static_cast<double>(0x6E789E6AA1B965F4U >> 11) * 0x1p-53);
}

TEST_CASE("weights equal exp2") {
  std::vector<float> scores;
  for (int i = 0; i <= 6400; ++i) scores.push_back(static_cast<float>(i) / -100);
  std::vector<float> weights(scores.size());
  for_each_simd_target([&] {
    const double sum = weigh_scores(scores, {}, weights.data());
    double worst = 0;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      worst = std::max(worst, std::abs(weights[i] / std::exp2(double{scores[i]}) - 1));
    }
    CHECK(worst < 4e-7);
    CHECK(sum == doctest::Approx(1 / (1 - std::exp2(-0.01))).epsilon(1e-6));
  });
}

TEST_CASE("top-k and top-p keep exactly the tokens that a full sort keeps") {
  std::mt19937 random(2);
  for (int round = 0; round < 60; ++round) {
    CAPTURE(round);
    const std::vector<float> logits = random_logits(random, one_of(random, {9, 700, 9000}));
    // Hot enough for top-k that the reference gives every kept token a chance above 0.
    const SamplingOptions options =
        round % 2 == 0
            ? SamplingOptions{.temperature = 1e32F, .top_k = one_of(random, {3U, 15U, 40U, 800U})}
            : SamplingOptions{.temperature = 1, .top_p = one_of(random, {0.13F, 0.61F, 0.93F})};
    const std::vector<double> chances = plain_probabilities(logits, options);
    std::vector<Token> expected;
    for (Token token = 0; token < chances.size(); ++token) {
      if (chances[token] > 0) expected.push_back(token);
    }
    for_each_view(logits, [&](const LogitsView& view) {
      ScoredRow row;
      row.scan(view, {});
      Shortlist list;
      list.reserve(view.size());
      if (options.top_k != 0) {
        list.take_best(row, options.top_k);
      } else {
        const WeightCurve curve{row.best(), 1 / std::log(2.F)};
        std::vector<float> weights(logits.size());
        list.take_nucleus(row, curve, weigh_scores(logits, curve, weights.data()), options.top_p);
      }
      CHECK(std::vector(list.tokens().begin(), list.tokens().end()) == expected);
    });
  }
}

TEST_CASE("with any options, in any form, each token is the one that a plain sampler draws") {
  constexpr std::size_t kSteps = 6;
  std::mt19937 random(3);
  for (int round = 0; round < 250; ++round) {
    CAPTURE(round);
    const std::size_t size = round == 0 ? 151'936 : one_of(random, {7, 100, 512, 1300, 4099});
    const std::vector<float> logits = random_logits(random, size);
    const auto any_token = [&] { return static_cast<Token>(random() % size); };
    SamplingOptions options = random_options(random);
    History history;
    history.prompt.resize(one_of(random, {0, 5, 300}));
    std::generate(history.prompt.begin(), history.prompt.end(), any_token);
    if (round % 3 == 0) history.banned = {LogitsView(logits).argmax(), any_token()};
    if (round % 4 == 0) options.logit_bias = {{0, 9}, {1, -kInf}, {Token(size - 1), 14}};

    const auto generate = [&](const LogitsView& view) {
      Sampler sampler(options, history.prompt, history.banned);
      std::vector<Token> tokens(kSteps);
      for (Token& token : tokens) token = sampler.sample(view);
      return tokens;
    };
    const std::vector<Token> tokens = generate(LogitsView(logits));
    for (std::size_t step = 0; step < kSteps; ++step) {
      CAPTURE(step);
      CHECK(is_drawn_by(uniform_draw(*options.seed, step),
                        plain_probabilities(logits, options, history), tokens[step]));
      history.generated.push_back(tokens[step]);
    }
    for_each_view(logits, [&](const LogitsView& view) { CHECK(generate(view) == tokens); });
  }
}

TEST_CASE("a long tail of very unlikely tokens keeps its share") {
  // Each weighs under a millionth of the best, and together they have a tenth of the probability.
  std::vector<float> logits(200'000, -14);
  logits[60'000] = 0;
  logits[150'000] = -1;
  const SamplingOptions options{.temperature = 1, .seed = 6};
  const std::vector<double> chances = plain_probabilities(logits, options);
  Sampler sampler(options);
  for (std::uint64_t step = 0; step < 100; ++step) {
    CHECK(is_drawn_by(uniform_draw(6, step), chances, sampler.sample(LogitsView(logits))));
  }
}

TEST_CASE("frequencies follow the plain distribution") {
  constexpr int kDraws = 20'000;
  std::vector<float> logits(1100, -kInf);
  for (Token i = 0; i < 12; ++i) logits[i * 97] = static_cast<float>(i * 5 % 12) / 4;
  for (SamplingOptions options : std::vector<SamplingOptions>{
           {.temperature = 0.8F},
           {.temperature = 1.5F, .top_k = 5},
           {.temperature = 1, .top_p = 0.8F},
           {.temperature = 1, .min_p = 0.2F},
           {.temperature = 2, .top_k = 9, .top_p = 0.9F, .min_p = 0.45F}}) {
    options.seed = 4;
    Sampler sampler(options);
    std::vector<int> counts(logits.size());
    for (int i = 0; i < kDraws; ++i) ++counts[sampler.sample(LogitsView(logits))];

    const std::vector<double> chances = plain_probabilities(logits, options);
    double chi_squared = 0;
    for (Token token = 0; token < logits.size(); ++token) {
      const double expected = chances[token] * kDraws;
      // A token that should never come makes this infinite.
      if (counts[token] != expected) {
        chi_squared += std::pow(counts[token] - expected, 2) / expected;
      }
    }
    CHECK(chi_squared < 31.3);  // The 99.9th percentile for 11 degrees of freedom.
  }
}

TEST_CASE("log-probabilities are the model's own, without banned tokens") {
  std::mt19937 random(5);
  for (int round = 0; round < 30; ++round) {
    CAPTURE(round);
    std::vector<float> logits = random_logits(random, one_of(random, {12, 3000}));
    SamplingOptions options = random_options(random);
    options.logprobs = one_of(random, {0U, 1U, 20U});
    options.logit_bias = {{3, 5}};
    const std::vector<Token> banned{LogitsView(logits).argmax()};

    std::vector<Token> ranked;
    for (Token token = 0; token < logits.size(); ++token) {
      if (logits[token] > -kInf && token != banned[0]) ranked.push_back(token);
    }
    std::stable_sort(ranked.begin(), ranked.end(),
                     [&](Token a, Token b) { return logits[a] > logits[b]; });
    const double best = logits[ranked[0]];
    double total = 0;
    for (const Token token : ranked) total += std::exp(logits[token] - best);
    const auto check_entry = [&](const TokenLogprob& entry, Token token) {
      CHECK(entry.token == token);
      CHECK(entry.logprob == doctest::Approx(logits[token] - best - std::log(total)).epsilon(1e-5));
    };

    for_each_view(logits, [&](const LogitsView& view) {
      Sampler sampler(options, {}, banned);
      const Token token = sampler.sample(view);
      check_entry(sampler.logprobs().chosen, token);
      const std::vector<TokenLogprob>& top = sampler.logprobs().top;
      REQUIRE(top.size() == std::min<std::size_t>(*options.logprobs, ranked.size()));
      for (std::size_t i = 0; i < top.size(); ++i) check_entry(top[i], ranked[i]);
    });
  }
}

}  // namespace
}  // namespace calrt::test
