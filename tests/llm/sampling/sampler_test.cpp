#include "calrt/llm/sampler.h"

#include <set>

#include "harness/count_allocations.h"
#include "llm/logits/stored_row.h"

namespace calrt::test {
namespace {

/// One for each way through the sampler.
const std::vector<SamplingOptions> kEveryPath{
    {},
    {.repetition_penalty = 1.001F, .logprobs = 3},
    {.temperature = 1, .seed = 1},
    {.temperature = 1, .top_k = 8, .top_p = 0.9999F, .seed = 2},
    {.temperature = 1, .top_p = 0.9999F, .seed = 3},
    {.temperature = 1, .min_p = 0.001F, .seed = 4, .logprobs = 3}};

std::vector<Token> generate(Sampler sampler, const LogitsView& logits, std::size_t count) {
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = sampler.sample(logits);
  return tokens;
}

std::set<Token> outcomes(Sampler sampler, const LogitsView& logits) {
  const std::vector<Token> tokens = generate(std::move(sampler), logits, 200);
  return {tokens.begin(), tokens.end()};
}

/// Checks that every path, form and instruction set only ever chooses `expected`.
void check_only(const std::vector<float>& logits, Token expected,
                const std::vector<Token>& banned = {}) {
  for_each_view(logits, [&](const LogitsView& view) {
    for (const SamplingOptions& options : kEveryPath) {
      CHECK(outcomes(Sampler(options, {}, banned), view) == std::set{expected});
    }
  });
}

TEST_CASE("padding columns are never chosen") {
  std::vector<float> columns(16, 0);
  columns[15] = 100;
  const LogitsView view(std::as_bytes(std::span(columns)),
                        {.type = DataType::F32, .vocabulary = 10, .width = 16});
  for (const SamplingOptions& options : kEveryPath) {
    CHECK(*outcomes(Sampler(options), view).rbegin() < 10);
  }
}

TEST_CASE("NaN never wins, and the first infinity always does") {
  check_only({kNan, -50, -kNan, -kInf}, 1);
  check_only({kNan, 3e38F, kInf, kInf}, 2);
  check_only({-3e38F, 3e38F, 0}, 1);
}

TEST_CASE("a banned token never wins") {
  check_only({kInf, 90, -5, 80}, 2, {3, 0, 1, 1, 1'000'000});
  const std::vector<float> logits{1, 2};
  const std::vector<Token> both{0, 1};
  CHECK(Sampler({.logit_bias = {{1, 100}}}, {}, {{1}}).sample(LogitsView(logits)) == 0);
  CHECK_ERROR(Sampler({}, {}, both).sample(LogitsView(logits)), InvalidLogits, "ruled out");
}

TEST_CASE("ties go to the lowest id") {
  std::vector<float> logits(2000, -1);
  logits[700] = logits[1100] = -0.F;
  logits[701] = logits[1999] = 0.F;
  for_each_view(logits, [](const LogitsView& view) {
    CHECK(Sampler({}).sample(view) == 700);
    CHECK(outcomes(Sampler({.temperature = 1, .top_k = 3, .seed = 1}), view) ==
          std::set<Token>{700, 701, 1100});
    CHECK(outcomes(Sampler({.temperature = 0.01F, .top_p = 0.4F, .seed = 1}), view) ==
          std::set<Token>{700, 701});
  });
}

TEST_CASE("unusable logits are an error that changes nothing") {
  const std::vector<float> good{1, 2, 1.5F, 0.5F, 2};
  for (const float bad : {kNan, -kInf}) {
    for_each_view(std::vector<float>(600, bad), [&](const LogitsView& view) {
      for (const SamplingOptions& options : kEveryPath) {
        Sampler sampler(options);
        for (const Token expected : generate(Sampler(options), LogitsView(good), 10)) {
          const TokenLogprobs before = sampler.logprobs();
          CHECK_ERROR(sampler.sample(view), InvalidLogits, "600 logits");
          CHECK(sampler.logprobs() == before);
          CHECK(sampler.sample(LogitsView(good)) == expected);
        }
      }
    });
  }
  CHECK_ERROR(Sampler({.temperature = 1}).sample(LogitsView()), InvalidLogits, "no logits");
}

TEST_CASE("a top-k beyond the vocabulary is the vocabulary") {
  const std::vector<float> logits{1, 2, 1.5F, 0.5F, 2};
  CHECK(generate(Sampler({.temperature = 1, .top_k = 50, .seed = 9}), LogitsView(logits), 99) ==
        generate(Sampler({.temperature = 1, .top_k = 5, .seed = 9}), LogitsView(logits), 99));
}

TEST_CASE("extreme temperatures are greedy or even") {
  for_each_view({1, 3, 2, -kInf}, [](const LogitsView& view) {
    for (SamplingOptions options : kEveryPath) {
      for (const float temperature : {0.F, 1e-40F, 1e-45F}) {
        options.temperature = temperature;
        CHECK(outcomes(Sampler(options), view) == std::set<Token>{1});
      }
      options.temperature = 3e38F;
      options.seed = 1;
      CHECK(outcomes(Sampler(options), view) == std::set<Token>{0, 1, 2});
    }
  });
}

TEST_CASE("the repetition penalty counts the prompt, and the other two do not") {
  const std::vector<float> positive{4, 3, 1.25F};
  const std::vector<float> negative{-2, -3};
  const std::vector<Token> prompt{0, 0};
  const auto greedy = [&](const SamplingOptions& options, const std::vector<float>& logits) {
    return generate(Sampler(options, prompt), LogitsView(logits), 4);
  };
  CHECK(greedy({.repetition_penalty = 2}, positive) == std::vector<Token>{1, 0, 0, 0});
  CHECK(greedy({.repetition_penalty = 2}, negative) == std::vector<Token>{1, 0, 0, 0});
  CHECK(greedy({.presence_penalty = 3}, positive) == std::vector<Token>{0, 1, 2, 0});
  CHECK(greedy({.frequency_penalty = 0.75F}, positive) == std::vector<Token>{0, 0, 1, 0});
}

TEST_CASE("biases add up, and one beyond the logits is ignored") {
  const std::vector<float> logits{4, 3};
  CHECK(Sampler({.logit_bias = {{1, 0.75F}, {9, 50}}}).sample(LogitsView(logits)) == 0);
  CHECK(Sampler({.logit_bias = {{1, 0.75F}, {1, 0.75F}}}).sample(LogitsView(logits)) == 1);
}

TEST_CASE("a seed fixes the tokens, and without one they differ") {
  const std::vector<float> logits(1000, 0);
  const auto tokens = [&](std::optional<std::uint64_t> seed) {
    return generate(Sampler({.temperature = 1, .seed = seed}), LogitsView(logits), 10);
  };
  CHECK(tokens(0) == tokens(0));
  CHECK(tokens(0) != tokens(1));
  CHECK(tokens({}) != tokens({}));
}

TEST_CASE("an infinite logit has all the probability") {
  const std::vector<float> logits{1, kInf, kInf};
  Sampler sampler({.logprobs = 3});
  sampler.sample(LogitsView(logits));
  CHECK(sampler.logprobs() == TokenLogprobs{{1, 0}, {{1, 0}}});
}

TEST_CASE("only the first call allocates, whatever the logits and the penalties do later") {
  std::vector<float> peaked(3000, 0);
  peaked[7] = 50;
  const std::vector<float> level(3000, 0);
  for (SamplingOptions options : kEveryPath) {
    for (const float penalty : {0.F, 5.F}) {
      options.frequency_penalty = penalty;
      Sampler sampler(options);
      CHECK(count_allocations([&] { sampler.sample(LogitsView(peaked)); }) > 0);
      CHECK(count_allocations([&] {
              for (int step = 0; step < 100; ++step) sampler.sample(LogitsView(level));
            }) == 0);
    }
  }
}

TEST_CASE("an option out of range is named") {
  const std::pair<SamplingOptions, std::string_view> cases[] = {
      {{.temperature = -1}, "temperature is -1"},
      {{.temperature = kInf}, "temperature is inf"},
      {{.top_p = 1.5F}, "top_p is 1.5"},
      {{.top_p = kNan}, "top_p is nan"},
      {{.min_p = -0.5F}, "min_p is -0.5"},
      {{.repetition_penalty = 0}, "repetition_penalty is 0"},
      {{.presence_penalty = kNan}, "presence_penalty"},
      {{.frequency_penalty = -kInf}, "frequency_penalty"},
      {{.logit_bias = {{7, kInf}}}, "logit_bias of token 7"},
      {{.logit_bias = {{7, kNan}}}, "logit_bias of token 7"},
      {{.logprobs = kMaxLogprobs + 1}, "logprobs is 1025"}};
  for (const auto& entry : cases) {
    CHECK_ERROR(validate(entry.first), InvalidArgument, entry.second);
    CHECK_ERROR(Sampler(entry.first), InvalidArgument, entry.second);
  }
}

}  // namespace
}  // namespace calrt::test
