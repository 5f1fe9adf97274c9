// Several users of one Executor, and several Executors on one device.
#include <future>

#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"

namespace calrt::test {
namespace {

/// A chat that checks each answer against the formula.
struct Talk {
  /// Returns how many tokens were cached.
  std::uint32_t turn(Generator& generator, const GenerationCallbacks& callbacks = {}) {
    const auto result = generator.generate({.prompt = history, .max_new_tokens = 3}, callbacks);
    CHECK(result.tokens == formula_tokens(history, 3, vocabulary));
    history = history + result.tokens + std::vector<Token>{7};
    return result.stats.cached_tokens;
  }

  std::vector<Token> history;
  std::uint32_t vocabulary = 1000;
};

}  // namespace

TEST_CASE("two default generators that take turns of equal length each get what they would alone") {
  for (const std::uint32_t rows : {1, 2}) {
    FakeModel model({.kv_rows = rows});
    Generator first(model.executor);
    Generator second(model.executor);
    Talk one{some_tokens(6, 1)};
    Talk other{some_tokens(6, 2)};
    for (std::uint32_t turn = 0; turn < 3; ++turn) {
      const std::uint32_t cached = rows == 2 && turn > 0 ? 4 + 4 * turn : 0;
      CHECK(one.turn(first) == cached);
      CHECK(other.turn(second) == cached);
    }
  }
}

TEST_CASE("a generator leaves a caller's sequence alone, or tells the caller that it is lost") {
  const std::vector<Token> prompt = some_tokens(8, 3);
  const Token next = 5;
  FakeModel roomy({.kv_rows = 2});
  FakeModel tight;
  for (FakeModel* model : {&roomy, &tight}) {
    model->executor.forward(0, prompt);
    Generator generator(model->executor);
    Talk{some_tokens(6)}.turn(generator);
  }
  CHECK(roomy.executor.forward(0, {&next, 1}).argmax() ==
        formula_best(prompt + std::vector{next}, 1000));
  CHECK(tight.executor.is_lost(0));
  CHECK_ERROR(tight.executor.forward(0, {&next, 1}), SequenceLost, "Generator");
  tight.executor.reset_sequence(0);
  CHECK(tight.executor.forward(0, prompt).argmax() == formula_best(prompt, 1000));
}

TEST_CASE("a generator's idle KV gives way to a caller who has no other row") {
  FakeModel model;
  Generator generator(model.executor);
  Talk talk{some_tokens(6)};
  for (int round = 0; round < 2; ++round) {
    model.executor.reset_sequence(0);
    CHECK(model.executor.forward(0, some_tokens(8)).argmax() == formula_best(some_tokens(8), 1000));
    CHECK(talk.turn(generator) == 0);
  }
}

TEST_CASE("what waits for another thread's turn on the device can be cancelled") {
  FakeModel holder;
  Engine engine(holder.package, {holder.device});
  Executor executor(holder.package, holder.device);
  const auto turn = holder.executor.runtime().hold();
  const Stream stream = engine.submit({.prompt = {1}});
  CHECK_FALSE(stream.wait_for_next(std::chrono::milliseconds(5)));
  stream.cancel();
  CHECK(stream.result().finish_reason == FinishReason::Cancelled);
  auto generated = std::async(std::launch::async, [&] {
    int asked = 0;
    return Generator(executor).generate({.prompt = {1}},
                                        {.is_cancelled = [&] { return ++asked > 3; }});
  });
  CHECK(generated.get().finish_reason == FinishReason::Cancelled);
  CHECK(holder.device->job_count() == 0);
}

TEST_CASE("a generator notices that its sequence was filled anew to the same length") {
  FakeModel model;
  Generator generator(model.executor);
  Talk talk{some_tokens(6)};
  talk.turn(generator);
  model.executor.reset_sequence(0);
  model.executor.forward(0, some_tokens(8, 9));
  CHECK(talk.turn(generator) == 0);
  CHECK(model.executor.new_sequence() != model.executor.new_sequence());
}

TEST_CASE("a callback may use the executor or the device, but not its own generator") {
  FakeModel model({.prefill_logits = {.tiled = true}, .rewindable = true});
  const Scratch scratch;
  Executor neighbour(build_language_package(scratch.path(), {.vocabulary = 50}), model.device);
  Generator outer(model.executor, {}, {.speculate = 4});
  Generator inner(model.executor);
  Generator elsewhere(neighbour);
  Talk talk{some_tokens(6)};
  talk.turn(outer, {.on_piece = [&](const Piece&) { Talk{{1, 2}}.turn(inner); }});
  talk.turn(outer, {.on_piece = [&](const Piece&) { Talk{{1, 2}, 50}.turn(elsewhere); }});
  CHECK_ERROR(talk.turn(outer, {.on_piece = [&](const Piece&) { Talk{{1}}.turn(outer); }}),
              InvalidArgument, "its own callback");
  talk.turn(outer);
}

TEST_CASE("an executor whose device was taken or reset has lost its sequences") {
  for (const bool is_taken : {true, false}) {
    FakeModel model;
    model.executor.forward(0, some_tokens(5));
    const Step unread = model.executor.begin_prefill(0, some_tokens(2));
    is_taken ? (void)Runtime(model.package, model.device) : model.executor.runtime().recover();
    CHECK(model.executor.ready());
    CHECK_ERROR(unread.logits(), DeviceFailed);
    CHECK_ERROR(model.executor.forward(0, some_tokens(1)), SequenceLost);
    model.executor.reset_sequence(0);
    CHECK(model.executor.forward(0, some_tokens(4)).argmax() == formula_best(some_tokens(4), 1000));
  }
}

TEST_CASE("an engine and a generator of another package share a device from their own threads") {
  FakeModel model({.vocabulary = 500});
  const Scratch scratch;
  Engine engine(build_language_package(scratch.path(), kVendorShaped), {model.device}, {},
                {.retries = 0});
  auto served = std::async(std::launch::async, [&] {
    std::vector<std::vector<Token>> answers;
    while (answers.size() < 20) {
      answers.push_back(engine.submit({.prompt = {1, 2}, .max_new_tokens = 9}).result().tokens);
    }
    return answers;
  });
  Generator generator(model.executor, {}, {.retries = 0});
  Talk talk{{3}, 500};
  for (int turn = 0; turn < 20; ++turn) talk.turn(generator);
  CHECK(served.get() == std::vector(20, formula_tokens({1, 2}, 9, 1000)));
}

}  // namespace calrt::test
