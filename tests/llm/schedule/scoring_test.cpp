#include <cmath>

#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"
#include "sampling/steered_sampler.h"
#include "schedule/prompt_scorer.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kScoredVocabulary = 128;

/// Small whole numbers, which bf16 holds exactly, that depend on all of the history.
void history_logits(std::span<const Token> history, std::span<float> logits) {
  const Token best = formula_best({history.begin(), history.end()}, kScoredVocabulary);
  for (Token token = 0; token < logits.size(); ++token) {
    logits[token] = token == best ? 9.0F : static_cast<float>((token * 5 + best) % 7);
  }
}

void check_scores(const std::vector<TokenLogprobs>& scores, const std::vector<Token>& prompt,
                  std::size_t first = 1) {
  REQUIRE(scores.size() == prompt.size() - first);
  for (std::size_t index = first; index < prompt.size(); ++index) {
    std::vector<float> logits(kScoredVocabulary);
    history_logits(std::span(prompt).first(index), logits);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    const TokenLogprob& chosen = scores[index - first].chosen;
    CHECK(chosen.token == prompt[index]);
    CHECK(chosen.logprob == doctest::Approx(logits[prompt[index]] - std::log(total)));
  }
}

std::vector<LanguagePackageSpec> scored_shapes() {
  std::vector<LanguagePackageSpec> shapes{{},
                                          {.prefill_logits = {.tiled = true}},
                                          {.row_per_token = true},
                                          {.row_per_token = true, .shared_slots = true},
                                          {.graphs = LanguageGraphs::DecodeOnly},
                                          {.graphs = LanguageGraphs::Forward},
                                          kVendorShaped};
  for (LanguagePackageSpec& shape : shapes) {
    shape.vocabulary = kScoredVocabulary;
    shape.context_length = 48;
  }
  return shapes;
}

GenerationRequest scoring_of(std::vector<Token> prompt, std::uint32_t new_tokens,
                             std::uint32_t first = 1) {
  return {.prompt = std::move(prompt), .max_new_tokens = new_tokens, .scoring = {{first, 1}}};
}

}  // namespace

TEST_CASE("every kind of package scores a prompt, and then generates as it would have") {
  for (const LanguagePackageSpec& shape : scored_shapes()) {
    FakeModel model(shape, {.strided_read = shape.row_per_token, .logits = history_logits});
    Generator generator(model.executor);
    for (const std::uint32_t length : {1, 2, 16, 17, 18, 35}) {
      for (const std::uint32_t first : {1U, length / 2 + 1, length}) {
        for (const std::uint32_t count : {0, 3}) {
          const auto prompt = some_tokens(length);
          const GenerationResult result = generator.generate(scoring_of(prompt, count, first));
          check_scores(result.prompt_logprobs, prompt, first);
          CHECK(result.tokens == formula_tokens(prompt, count, kScoredVocabulary));
          CHECK(result.finish_reason == FinishReason::Length);
        }
      }
    }
    check_scores(generator.generate(scoring_of(some_tokens(48), 0)).prompt_logprobs,
                 some_tokens(48));
    CHECK_ERROR(generator.generate(scoring_of(some_tokens(48), 1)), ContextFull);
    CHECK_ERROR(generator.generate(scoring_of(some_tokens(49), 0)), ContextFull);
  }
}

TEST_CASE("a device that keeps no KV scores a prompt") {
  for (const bool row_per_token : {false, true}) {
    FakeModel model({.vocabulary = kScoredVocabulary, .row_per_token = row_per_token},
                    {.keeps_kv = false, .logits = history_logits});
    const auto result = Generator(model.executor).generate(scoring_of(some_tokens(16), 0));
    check_scores(result.prompt_logprobs, some_tokens(16));
  }
}

TEST_CASE("scoring takes a job for each chunk, and a cache only for what it does not score") {
  FakeModel model({.vocabulary = kScoredVocabulary, .row_per_token = true, .rewindable = true},
                  {.logits = history_logits});
  Generator generator(model.executor);
  const auto prompt = some_tokens(33);
  const GenerationResult whole = generator.generate(scoring_of(prompt, 0));
  CHECK(model.device->job_count() == 2);
  CHECK(whole.prompt_logprobs.back().top.at(0).token ==
        formula_best(some_tokens(32), kScoredVocabulary));
  CHECK(generator.generate(scoring_of(prompt, 0)).stats.cached_tokens == 0);
  const GenerationResult tail = generator.generate(scoring_of(prompt, 0, 30));
  CHECK(tail.stats.cached_tokens == 29);
  check_scores(tail.prompt_logprobs, prompt, 30);
}

TEST_CASE("a fault at any job changes no score, and shows no logits twice") {
  const auto prompt = some_tokens(20);
  for (const LanguagePackageSpec& shape : {scored_shapes()[0], scored_shapes()[1]}) {
    FakeModel sound(shape);
    Generator(sound.executor).generate(scoring_of(prompt, 2));
    for (const auto kind : {FakeFault::Kind::Error, FakeFault::Kind::Unplug}) {
      for (std::uint64_t job = 1; job <= sound.device->job_count(); ++job) {
        FakeModel model(shape, {.faults = {{kind, job}}, .logits = history_logits});
        std::size_t rows = 0;
        std::vector<Piece> pieces;
        const auto result =
            Generator(model.executor)
                .generate(scoring_of(prompt, 2),
                          {.on_piece = [&](const Piece& piece) { pieces.push_back(piece); },
                           .on_logits = [&](const LogitsView&) { ++rows; }});
        CHECK(result.stats.retries > 0);
        check_scores(result.prompt_logprobs, prompt);
        CHECK(result.tokens == formula_tokens(prompt, 2, kScoredVocabulary));
        CHECK(rows == 19 + 2);
        REQUIRE(pieces.size() == 3);
        CHECK(pieces[0].prompt_logprobs == result.prompt_logprobs);
      }
    }
  }
}

TEST_CASE("an engine scores some prompts while it generates from others") {
  for (LanguagePackageSpec shape : {scored_shapes()[0], scored_shapes()[1], scored_shapes()[4]}) {
    shape.kv_rows = 3;
    const Scratch scratch;
    Engine engine(build_language_package(scratch.path(), shape),
                  {std::make_shared<FakeDevice>(FakeOptions{.logits = history_logits})});
    std::vector<Stream> streams;
    for (Token seed = 0; seed < 9; ++seed) {
      GenerationRequest request = scoring_of(some_tokens(12 + seed, seed), seed);
      if (seed % 3 == 1) request.scoring.reset();
      streams.push_back(engine.submit(request));
    }
    for (Token seed = 0; seed < 9; ++seed) {
      const auto prompt = some_tokens(12 + seed, seed);
      const GenerationResult result = streams[seed].result();
      check_scores(result.prompt_logprobs, prompt, seed % 3 == 1 ? prompt.size() : 1);
      CHECK(result.tokens == formula_tokens(prompt, seed, kScoredVocabulary));
    }
  }
}

TEST_CASE("a job is asked for no more logits to score than the limit") {
  ModelPlan plan;
  plan.prefill_chunk = 4096;
  plan.prefill.contract.logits = {.type = DataType::F32, .row_per_token = true, .width = 1U << 18};
  const PromptScorer scorer({.first = 101}, 5000, false, 1U << 18, {});
  // A row is 1 MiB.
  CHECK(scorer.job_after(0, plan).tokens == 100 + 32);
  CHECK(scorer.job_after(0, plan).scores == 32);
  CHECK(scorer.job_after(132, plan).tokens == 32);
}

TEST_CASE("what cannot be scored is refused, and the next request works") {
  FakeModel sampling({.samples_on_device = true});
  CHECK_ERROR(Generator(sampling.executor).generate(scoring_of({1, 2}, 0)), Unsupported, "logits");
  FakeModel model({}, {.faults = {{FakeFault::Kind::Nan, 1}}});
  Generator generator(model.executor);
  CHECK_ERROR(generator.generate(scoring_of({1, 2}, 0, 0)), InvalidArgument, "from 1");
  CHECK_ERROR(generator.generate(scoring_of({1, 2}, 0)), InvalidLogits);
  CHECK(generator.generate(scoring_of({1, 2}, 0)).prompt_logprobs.size() == 1);
}

TEST_CASE("a token that could never be chosen scores minus infinity") {
  const std::vector<float> row{0, 0, 5, std::nanf("")};
  const LogitsView logits(std::as_bytes(std::span(row)),
                          {.type = DataType::F32, .vocabulary = 4, .width = 4}, 0);
  SteeredSampler sampler({.logprobs = 0}, {}, std::vector<Token>{2});
  CHECK(sampler.score(logits, 1).chosen.logprob == doctest::Approx(std::log(0.5)));
  for (const Token token : {2, 3, 4}) {
    CHECK((sampler.score(logits, token).chosen == TokenLogprob{token, -INFINITY}));
  }
  CHECK_ERROR(SteeredSampler(SamplingOptions{}).score(logits, 1), InvalidArgument, "logprobs");
}

}  // namespace calrt::test
