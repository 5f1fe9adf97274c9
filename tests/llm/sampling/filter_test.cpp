// A filtered draw against a plain reference that masks everything first.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "llm/logits/stored_row.h"
#include "llm/sampling/plain_sampler.h"
#include "sampling/random.h"
#include "sampling/steered_sampler.h"
#include "sampling/token_filter.h"

namespace calrt::test {
namespace {

class MaskFilter final : public TokenFilter {
 public:
  explicit MaskFilter(const std::vector<bool>& mask) : mask_(mask) {
    for (Token token = 0; token < mask.size(); ++token) {
      if (mask[token]) allowed_.push_back(token);
    }
  }

  bool allows(Token token) override {
    ++answers;
    return mask_.at(token);
  }
  bool list_allowed(std::size_t effort, std::vector<Token>& tokens) override {
    answers += std::min(effort, allowed_.size());
    if (allowed_.size() <= effort) tokens = allowed_;
    return allowed_.size() <= effort;
  }

  std::size_t answers = 0;

 private:
  std::vector<bool> mask_;
  std::vector<Token> allowed_;
};

/// Random logits and a mask, which rules out the very best token in half of the cases.
struct MaskedRow {
  MaskedRow(std::mt19937& random, std::size_t size, float spread, double density) {
    std::normal_distribution<float> normal(0, spread);
    std::bernoulli_distribution is_allowed(density);
    for (std::size_t token = 0; token < size; ++token) {
      logits.push_back(Bf16::from_float(normal(random)).to_float());
      mask.push_back(is_allowed(random));
    }
    for (int count = 0; count < 4; ++count) {
      mask[random() % (size / 2)] = true;
      logits[size / 2 + random() % (size / 2)] = count % 2 == 0 ? kNan : -kInf;
    }
    if (random() % 2 == 0) {
      logits.back() = 40;
      mask.back() = false;
    }
    for (Token token = 0; token < size; ++token) {
      if (!mask[token]) history.banned.push_back(token);
      if (random() % 8 == 0) history.prompt.push_back(token);
    }
  }

  std::vector<float> logits;
  std::vector<bool> mask;
  History history;
};

TEST_CASE("a filtered greedy or top-k draw gives the token of masking first") {
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    CAPTURE(round);
    const auto pick = [&](auto... values) {
      return std::array{values...}[random() % sizeof...(values)];
    };
    MaskedRow row(random, pick(20U, 700U, 3000U), pick(0.01F, 2.5F, 10.F),
                  pick(0.0, 0.02, 0.5, 1.0));
    const SamplingOptions options{.temperature = pick(0.F, 0.3F, 1.F, 1.F, 4.F),
                                  .top_k = pick(1U, 2U, 5U, 19U),
                                  .top_p = pick(1.F, 0.F, 0.31F, 0.91F),
                                  .min_p = pick(0.F, 0.F, 0.05F, 0.6F),
                                  .repetition_penalty = pick(1.F, 1.3F, 0.5F),
                                  .presence_penalty = pick(0.F, 1.5F, -1.F),
                                  .frequency_penalty = pick(0.F, 0.5F),
                                  .logit_bias = {{3, pick(0.F, 9.F, -9.F)}},
                                  .seed = random()};
    const StoredRow stored(row.logits, kRowForms[round % kRowForms.size()]);
    MaskFilter filter(row.mask);
    SteeredSampler sampler(options, row.history.prompt);
    for (std::uint64_t step = 0; step < 3; ++step) {
      const std::vector<double> chances = plain_probabilities(row.logits, options, row.history);
      const Token token = sampler.sample_filtered(stored.view(), filter);
      const double before = std::accumulate(chances.begin(), chances.begin() + token, 0.0);
      const double uniform = uniform_draw(*options.seed, step);
      REQUIRE(chances[token] > 0);
      REQUIRE(uniform > before - 1e-5);
      REQUIRE(uniform < before + chances[token] + 1e-5);
      row.history.generated.push_back(token);
    }
  }
}

TEST_CASE("any other filtered draw has the distribution of masking first") {
  constexpr int kDraws = 800;
  constexpr int kBins = 6;
  std::mt19937 random(2);
  std::size_t round = 0;
  double chi_square = 0;
  double freedom = 0;
  for (SamplingOptions options : std::vector<SamplingOptions>{
           {.temperature = 1},
           {.temperature = 0.7F, .min_p = 0.1F, .repetition_penalty = 1.4F},
           {.temperature = 1, .top_p = 0.6F},
           {.temperature = 1.5F, .top_p = 0.9F, .min_p = 0.05F, .logit_bias = {{5, 4}}}}) {
    for (const double density : {0.01, 0.3, 0.95}) {
      CAPTURE(++round);
      const MaskedRow row(random, 1200, 2, density);
      const StoredRow stored(row.logits, kRowForms[round % kRowForms.size()]);
      const std::vector<double> chances = plain_probabilities(row.logits, options, row.history);

      // Bins of about equal chance, from the likeliest token down.
      std::vector<Token> ranked(chances.size());
      std::iota(ranked.begin(), ranked.end(), 0);
      std::ranges::sort(ranked, std::greater(), [&](Token token) { return chances[token]; });
      std::vector<int> bin_of(chances.size());
      std::array<double, kBins> expected{};
      std::array<double, kBins> seen{};
      double so_far = 0;
      for (const Token token : ranked) {
        bin_of[token] = std::min(kBins - 1, static_cast<int>(so_far * kBins));
        expected.at(bin_of[token]) += chances[token] * kDraws;
        so_far += chances[token];
      }

      MaskFilter filter(row.mask);
      for (int draw = 0; draw < kDraws; ++draw) {
        options.seed = random();
        const Token token =
            SteeredSampler(options, row.history.prompt).sample_filtered(stored.view(), filter);
        REQUIRE(chances[token] > 0);
        ++seen.at(bin_of[token]);
      }
      double misfit = 0;
      for (int bin = 0; bin < kBins; ++bin) {
        if (expected.at(bin) == 0) continue;
        misfit += std::pow(seen.at(bin) - expected.at(bin), 2) / expected.at(bin);
        freedom += bin > 0 ? 1 : 0;
      }
      CHECK(misfit < 26);  // Once in 10,000 by chance.
      chi_square += misfit;
    }
  }
  CHECK(chi_square < freedom + 4 * std::sqrt(2 * freedom));
}

TEST_CASE("where the model favours an allowed token, the filter is asked about few") {
  std::mt19937 random(3);
  MaskedRow row(random, 20'000, 1, 0.5);
  row.logits[7] = 50;
  row.mask[7] = true;
  for (const SamplingOptions& options :
       std::vector<SamplingOptions>{{},
                                    {.temperature = 1},
                                    {.temperature = 1, .top_p = 0.9F},
                                    {.temperature = 1, .top_k = 20, .top_p = 0.9F}}) {
    MaskFilter filter(row.mask);
    SteeredSampler(options).sample_filtered(LogitsView(row.logits), filter);
    CHECK(filter.answers <= 4);
  }
}

TEST_CASE(
    "a filter copes with infinite logits, and one that allows nothing is not the device's fault") {
  const std::vector<float> logits{kInf, 1, kInf, kInf, kNan};
  MaskFilter some({false, true, true, true, true});
  CHECK(SteeredSampler({.temperature = 1}).sample_filtered(LogitsView(logits), some) == 2);
  MaskFilter finite({false, true, false, false, true});
  CHECK(SteeredSampler({.temperature = 1}).sample_filtered(LogitsView(logits), finite) == 1);
  MaskFilter none({false, false, false, false, true});
  CHECK_ERROR(SteeredSampler(SamplingOptions{}).sample_filtered(LogitsView(logits), none), BadInput,
              "allows no token");
}

TEST_CASE("a recorded token counts for the penalties") {
  SteeredSampler sampler({.presence_penalty = 2});
  sampler.record(1);
  CHECK(sampler.sample(LogitsView(std::vector<float>{1, 2})) == 0);
}

}  // namespace
}  // namespace calrt::test
