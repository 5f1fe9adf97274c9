#include "calrt/llm/generator.h"

#include <numeric>

#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"

namespace calrt::test {
namespace {

using Tokens = std::vector<Token>;

constexpr LanguagePackageSpec kSpeculating{.prefill_logits = {.tiled = true}, .rewindable = true};

ExecutorOptions with_short_timeout() {
  return {.runtime = {.job_timeout = std::chrono::milliseconds(2)}};
}

}  // namespace

TEST_CASE("generation ends where the context is full, and never writes past it") {
  FakeModel model({.context_length = 16, .prefill_chunk = 4});
  Generator generator(model.executor);
  const GenerationResult result =
      generator.generate({.prompt = some_tokens(10), .max_new_tokens = 100});
  CHECK(result.tokens == formula_tokens(some_tokens(10), 6, 1000));
  CHECK(result.finish_reason == FinishReason::Length);
  CHECK(model.executor.length(0) == 15);
  CHECK(generator.generate({.prompt = some_tokens(15)}).tokens.size() == 1);
  CHECK_ERROR(generator.generate({.prompt = some_tokens(16)}), ContextFull, "no room");
  CHECK_ERROR(generator.generate({}), InvalidArgument, "no tokens");
  CHECK_ERROR(generator.generate({.prompt = {1000}}), InvalidArgument, "vocabulary");

  model.device->clear_calls();
  CHECK(generator.generate({.prompt = {1}, .max_new_tokens = 0}).tokens.empty());
  CHECK(model.device->calls().empty());
}

TEST_CASE("every kind of package generates the formula's tokens") {
  for (const auto graphs :
       {LanguageGraphs::PrefillAndDecode, LanguageGraphs::DecodeOnly, LanguageGraphs::Forward}) {
    for (const auto type : {DataType::I32, DataType::I64}) {
      for (const bool on_device : {false, true}) {
        FakeModel model({.graphs = graphs, .token_type = type, .samples_on_device = on_device});
        const auto result =
            Generator(model.executor).generate({.prompt = some_tokens(35), .max_new_tokens = 9});
        CHECK(result.tokens == formula_tokens(some_tokens(35), 9, 1000));
        CHECK(model.executor.runtime().stats().read.bytes ==
              9 * (on_device ? element_size(type) : 2000));
      }
    }
  }
}

TEST_CASE("a device that samples gets the temperature, and other options are refused by name") {
  FakeModel model({.samples_on_device = true}, {.faults = {{FakeFault::Kind::Nan, 1}}});
  Generator generator(model.executor);
  GenerationRequest request{
      .prompt = {1, 2}, .sampling = {.temperature = 0.75F}, .max_new_tokens = 1};
  CHECK_ERROR(generator.generate(request), InvalidLogits);
  generator.generate(request);
  float written = 0;
  model.device->read(calls_of(*model.device, FakeCall::Kind::Write).back().to,
                     std::as_writable_bytes(std::span(&written, 1)));
  CHECK(written == 0.75F);
  request.sampling.top_p = 0.5F;
  CHECK_ERROR(generator.generate(request), Unsupported, "top_p");
}

TEST_CASE("a cached prefix changes the work and never the output") {
  for (const bool rewindable : {false, true}) {
    FakeModel model({.prefill_chunk = 8, .rewindable = rewindable});
    Generator generator(model.executor);
    const auto cached_for = [&](const Tokens& prompt) {
      const GenerationResult result = generator.generate({.prompt = prompt, .max_new_tokens = 1});
      CHECK(result.tokens == formula_tokens(prompt, 1, 1000));
      return result.stats.cached_tokens;
    };
    CHECK(cached_for(some_tokens(7)) == 0);
    CHECK(cached_for(some_tokens(10)) == 7);
    CHECK(model.executor.runtime().stats().written.bytes == 10 * 8);
    CHECK(cached_for(some_tokens(10)) == (rewindable ? 9 : 0));
    CHECK(cached_for(some_tokens(5) + Tokens{999, 998}) == (rewindable ? 5 : 0));
    CHECK(cached_for({999}) == 0);
  }
}

TEST_CASE("after a turn that fails in the device, the next gives what a new process would") {
  using enum FakeFault::Kind;
  for (const auto kind : {Error, Hang, Nan, Unplug}) {
    FakeModel model({}, {.faults = {{kind, 5}}}, with_short_timeout());
    Generator generator(model.executor, {}, {.retries = 0});
    const Tokens turn =
        some_tokens(5) + generator.generate({.prompt = some_tokens(5), .max_new_tokens = 3}).tokens;
    CHECK_THROWS_AS(generator.generate({.prompt = turn + Tokens{1}, .max_new_tokens = 3}),
                    calrt::Error);
    const Tokens next = turn + Tokens{2};
    CHECK(generator.generate({.prompt = next, .max_new_tokens = 3}).tokens ==
          formula_tokens(next, 3, 1000));
  }
}

TEST_CASE("a fault of each kind at each job leaves the stream as it would have been") {
  const GenerationRequest request{
      .prompt = some_tokens(9), .sampling = {.temperature = 3, .seed = 5}, .max_new_tokens = 5};
  FakeModel sound({.prefill_chunk = 4});
  const Tokens expected = Generator(sound.executor).generate(request).tokens;
  for (const auto kind : {FakeFault::Kind::Error, FakeFault::Kind::Hang, FakeFault::Kind::Unplug}) {
    for (std::uint64_t job = 1; job <= sound.device->job_count(); ++job) {
      FakeModel model({.prefill_chunk = 4}, {.faults = {{kind, job}}}, with_short_timeout());
      Tokens streamed;
      const auto result =
          Generator(model.executor).generate(request, {.on_piece = [&](const Piece& piece) {
                                               streamed.push_back(*piece.token);
                                             }});
      CHECK(result.tokens == expected);
      CHECK(streamed == expected);
      CHECK(result.stats.retries == 1);
      CHECK(model.executor.runtime().stats().recoveries ==
            (kind == FakeFault::Kind::Error ? 0 : 1));
    }
  }
}

TEST_CASE("retries are bounded") {
  FakeOptions options;
  for (std::uint64_t job = 1; job < 10; ++job)
    options.faults.push_back({FakeFault::Kind::Error, job});
  FakeModel model({}, options);
  CHECK_ERROR(Generator(model.executor, {}, {.retries = 2}).generate({.prompt = {1}}),
              DeviceFailed);
  CHECK(model.device->job_count() == 3);
}

TEST_CASE("a callback's exception ends the generation, even if it is a device's error") {
  FakeModel model;
  int calls = 0;
  const auto speak = [&](const Piece&) {
    if (++calls == 2) throw Error(ErrorCode::DeviceLost, "the speaker is gone");
  };
  CHECK_ERROR(Generator(model.executor).generate({.prompt = {1}}, {.on_piece = speak}), DeviceLost,
              "speaker");
  CHECK(calls == 2);
}

TEST_CASE("cancelling stops within a job, in prefill or in decode, and keeps the KV") {
  for (const std::uint64_t jobs : {2, 12}) {
    FakeModel model({.prefill_chunk = 4});
    Generator generator(model.executor);
    const Tokens prompt = some_tokens(40);
    const auto result = generator.generate(
        {.prompt = prompt}, {.is_cancelled = [&] { return model.device->job_count() >= jobs; }});
    CHECK(result.finish_reason == FinishReason::Cancelled);
    CHECK(model.device->job_count() == jobs);
    CHECK(result.tokens == formula_tokens(prompt, jobs == 2 ? 0 : 3, 1000));
    const Tokens longer = prompt + result.tokens;
    const auto next = generator.generate({.prompt = longer, .max_new_tokens = 2});
    CHECK(next.tokens == formula_tokens(longer, 2, 1000));
    CHECK(next.stats.cached_tokens == (jobs == 2 ? 8 : 42));
  }
}

TEST_CASE("speculation takes several tokens a job where the answer copies the prompt") {
  Tokens passage(60);
  std::iota(passage.begin(), passage.end(), 100);
  Tokens edited = passage;
  edited[30] = 999;
  FakeModel model(kSpeculating, {.script = {{{1}, edited + Tokens{2}}}});
  const auto result = Generator(model.executor, {}, {.speculate = 8})
                          .generate({.prompt = passage + Tokens{1}, .end_ids = {2}});
  CHECK(result.tokens == edited);
  CHECK(result.stats.tokens_per_decode_job() > 4);
  CHECK(result.stats.accepted_tokens < result.stats.drafted_tokens);
}

TEST_CASE("speculation changes no token, greedy or sampled, up to the end of the context") {
  std::uint64_t accepted = 0;
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    LanguagePackageSpec spec = kSpeculating;
    spec.vocabulary = 2 + seed % 3;
    spec.context_length = 40 + seed;
    FakeModel model(spec, {.faults = {{FakeFault::Kind::Error, 5}}, .strided_read = seed % 4 < 2});
    const GenerationRequest request{
        .prompt = {0, 1, 1},
        .sampling = {
            .temperature = seed % 2 == 0 ? 0.F : 6.F, .frequency_penalty = 0.1F, .seed = seed}};
    const auto drafted = Generator(model.executor, {}, {.speculate = 1 + seed}).generate(request);
    CHECK(drafted.tokens == Generator(model.executor).generate(request).tokens);
    accepted += drafted.stats.accepted_tokens;
  }
  CHECK(accepted > 50);
}

TEST_CASE("speculation says what a package lacks") {
  FakeModel last_row_only({.rewindable = true});
  CHECK_ERROR(Generator(last_row_only.executor, {}, {.speculate = 4}), Unsupported,
              "row of logits per token");
  FakeModel recurrent({.row_per_token = true});
  CHECK_ERROR(Generator(recurrent.executor, {}, {.speculate = 4}), Unsupported, "rewindable");
}

}  // namespace calrt::test
