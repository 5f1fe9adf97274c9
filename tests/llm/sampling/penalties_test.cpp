#include "sampling/penalties.h"

#include <map>
#include <random>
#include <set>

#include "llm/logits/stored_row.h"
#include "sampling/shortlist.h"

namespace calrt::test {
namespace {

TEST_CASE("penalties give the tokens that the same seed gives on a row penalised beforehand") {
  std::mt19937 random(7);
  const std::vector<SamplingOptions> paths{{},
                                           {.temperature = 0.7F},
                                           {.temperature = 1, .top_k = 3},
                                           {.temperature = 2, .top_k = 20, .top_p = 0.9F},
                                           {.temperature = 1, .top_p = 0.8F},
                                           {.temperature = 1, .min_p = 0.05F}};
  // Few bits each, so that fusing a multiplication and an addition would change nothing.
  const std::vector<std::array<float, 3>> strengths{
      {1.5F, 0, 0}, {1, 2, 0.25F}, {4, 0.5F, 2}, {0.75F, 0, 0}, {1, -0.5F, 1}, {1.25F, 1, -0.125F}};
  std::vector<Bf16> logits(12 * kLogitBlock - 37);
  const auto any_token = [&] { return static_cast<Token>(random() % logits.size()); };
  for (SamplingOptions options : paths) {
    for (const auto& [repetition, presence, frequency] : strengths) {
      options.seed = random();
      Sampler plain(options);
      SamplingOptions penalised = options;
      penalised.repetition_penalty = repetition;
      penalised.presence_penalty = presence;
      penalised.frequency_penalty = frequency;
      std::vector<Token> prompt(random() % 2 == 0 ? 5 : 1500);
      std::ranges::generate(prompt, any_token);
      penalised.logit_bias = {{prompt[0], 6}, {any_token(), 6}};
      Sampler sampler(penalised, prompt);

      std::set<Token> seen(prompt.begin(), prompt.end());
      std::map<Token, float> times;
      std::normal_distribution<float> noise(random() % 3 == 0 ? -20 : 0, 3);
      std::ranges::generate(logits, [&] { return Bf16::from_float(noise(random)); });
      for (int step = 0; step < 60; ++step) {
        std::swap(logits[any_token()], logits[any_token()]);
        const LogitsView view(logits);
        std::vector<float> scores = view.to_floats();
        for (const LogitBias& entry : penalised.logit_bias) scores[entry.token] += entry.bias;
        for (const Token token : seen) {
          float& score = scores[token];
          score = score < 0 ? score * repetition : score / repetition;
        }
        for (const auto& [token, count] : times) scores[token] -= presence + frequency * count;
        const Token token = sampler.sample(view);
        REQUIRE(token == plain.sample(LogitsView(scores)));
        seen.insert(token);
        ++times[token];
      }
    }
  }
}

TEST_CASE("after 40,960 different tokens, a step scores few of them") {
  constexpr std::uint32_t kTokens = 40'960;
  std::mt19937 random(1);
  std::normal_distribution<float> noise(0, 2.5F);
  std::vector<Bf16> logits(151'936);
  std::ranges::generate(logits, [&] { return Bf16::from_float(noise(random)); });
  const LogitsView view(logits);
  Penalties penalties({.repetition_penalty = 1.1F, .frequency_penalty = 0.2F}, {});
  penalties.fit(view.size());
  for (std::uint32_t i = 0; i < kTokens; ++i) penalties.record(i * 7919 % view.size());

  ScoredRow row;
  row.scan(view, {}, &penalties);
  row.argmax();
  CHECK(penalties.applied() > 0);
  CHECK(penalties.applied() < kTokens / 50);
  Shortlist shortlist;
  shortlist.reserve(view.size());
  shortlist.take_best(row, 40);
  CHECK(penalties.applied() < kTokens / 10);
}

}  // namespace
}  // namespace calrt::test
