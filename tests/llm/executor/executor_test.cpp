#include "harness/check.h"
#include "harness/count_allocations.h"
#include "harness/fake_model.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "json/json.h"

namespace calrt::test {
namespace {

using Kind = FakeCall::Kind;
using Tokens = std::vector<Token>;
using Positions = std::vector<std::uint32_t>;

/// The log as a letter a call: Write, Submit, Halt (a wait), Read, Clear (a row).
std::string call_letters(const FakeDevice& device) {
  const std::map<Kind, char> letters = {{Kind::Write, 'W'},
                                        {Kind::Submit, 'S'},
                                        {Kind::Wait, 'H'},
                                        {Kind::Read, 'R'},
                                        {Kind::ResetRow, 'C'}};
  std::string text;
  for (const FakeCall& call : device.calls()) text += letters.at(call.kind);
  return text;
}

}  // namespace

TEST_CASE(
    "prompts around the chunk size give the logits of one token at a time, with no empty job") {
  constexpr std::uint32_t kChunk = 8;
  for (const bool tiled : {false, true}) {
    for (const std::uint32_t length :
         {kChunk - 1, kChunk, kChunk + 1, 2 * kChunk, 2 * kChunk + 1}) {
      FakeModel model({.prefill_chunk = kChunk, .kv_rows = 2, .prefill_logits = {.tiled = tiled}});
      const Tokens prompt = some_tokens(length);
      const std::vector<float> whole = model.executor.forward(0, prompt).to_floats();
      const auto jobs = calls_of(*model.device, Kind::Submit);
      CHECK(jobs.size() == (length + kChunk - 1) / kChunk);
      CHECK(jobs.back().graph == (length % kChunk == 1 ? "decode" : "prefill"));
      CHECK(model.executor.runtime().stats().written.bytes == length * 8);

      LogitsView single;
      for (const Token& token : prompt) single = model.executor.forward(1, {&token, 1});
      CHECK(single.to_floats() == whole);
      CHECK(single.argmax() == formula_best(prompt, 1000));
    }
  }
}

TEST_CASE("the next chunk is written while this one runs, unless the slots share addresses") {
  FakeModel apart({.prefill_chunk = 4});
  apart.executor.forward(0, some_tokens(12));
  CHECK(call_letters(*apart.device) == "WWSWWSHWWSHHR");
  const auto jobs = calls_of(*apart.device, Kind::Submit);
  CHECK((jobs[0].slot == Slot::Ping && jobs[1].slot == Slot::Pong && jobs[2].slot == Slot::Ping));
  const RowCsrs csrs = apart.executor.plan().prefill.contract.rows[0];
  CHECK(jobs[2].csrs == std::vector<CsrValue>{{csrs.new_tokens, 4}, {csrs.total_tokens, 12}});

  FakeModel shared({.prefill_chunk = 4, .shared_slots = true});
  shared.executor.forward(0, some_tokens(12));
  CHECK(call_letters(*shared.device) == "WWSHWWSHWWSHR");
}

TEST_CASE("a prompt reads one row of tiled logits, or one row block without a stride") {
  for (const bool strided : {true, false}) {
    FakeModel model({.vocabulary = 1024, .prefill_chunk = 48, .prefill_logits = {.tiled = true}},
                    {.strided_read = strided});
    const Tokens prompt = some_tokens(3 * 48 + 20);
    CHECK(model.executor.forward(0, prompt).argmax() == formula_best(prompt, 1024));
    CHECK(model.executor.runtime().stats().read.bytes == 1024 * 2 * (strided ? 1 : 16));
  }
}

TEST_CASE("a batch of neighbouring rows is one job and one read") {
  for (const bool tiled : {false, true}) {
    FakeModel model(
        {.vocabulary = 1001, .kv_rows = 4, .decode_logits = {.tiled = tiled, .padding = 3}});
    for (Token row = 0; row < 4; ++row) model.executor.forward(row, Tokens{row});
    model.device->clear_calls();
    const Step step =
        model.executor.begin_decode(std::vector<DecodeToken>{{3, 30}, {1, 10}, {2, 20}});
    CHECK(step.logits(0).argmax() == formula_best({3, 30}, 1001));
    CHECK(step.logits(1).argmax() == formula_best({1, 10}, 1001));
    CHECK(step.logits(2).argmax() == formula_best({2, 20}, 1001));
    CHECK(call_letters(*model.device) == "WWSHR");
  }
}

TEST_CASE("positions go to the device as given") {
  FakeModel model({.prefill_chunk = 2});
  const Tokens tokens{5, 6, 7};
  const Positions positions{100, 7, 7};
  CHECK(model.executor.forward({.tokens = tokens, .positions = positions}).argmax() ==
        formula_best(tokens, positions, 1000));
}

TEST_CASE("a view lasts through the next job, and a step through any number") {
  FakeModel model({.kv_rows = 2, .shared_slots = true});
  const Step step = model.executor.begin_prefill(1, Tokens{1, 2});
  const LogitsView first = model.executor.forward(0, Tokens{3});
  model.executor.forward(0, Tokens{4});
  CHECK(first.argmax() == formula_best({3}, 1000));
  model.executor.forward(0, some_tokens(40));
  CHECK(step.logits().argmax() == formula_best({1, 2}, 1000));
}

TEST_CASE("a rejected call changes nothing") {
  FakeModel model({.context_length = 40, .prefill_chunk = 4});
  Executor& executor = model.executor;
  CHECK_ERROR(executor.forward(9, Tokens{1000}), InvalidArgument, "token 1000", "vocabulary");
  executor.forward(0, Tokens{1, 2});
  model.device->clear_calls();
  const std::string status = executor.status();

  const Tokens two{3, 4};
  const Positions positions{2, 3};
  CHECK_ERROR(executor.forward(0, {}), InvalidArgument, "at least one");
  CHECK_ERROR(executor.forward(0, some_tokens(30) + Tokens{1000}), InvalidArgument, "index 30");
  CHECK_ERROR(executor.forward(0, some_tokens(39)), ContextFull, "context of 40");
  CHECK_ERROR(executor.forward({0, Phase::Prefill, 2, two, {}}), InvalidArgument, "0 positions");
  CHECK_ERROR(executor.forward({0, Phase::Decode, 2, two, positions}), InvalidArgument,
              "one token");
  CHECK_ERROR(executor.forward({0, Phase::Prefill, 1, two, positions}), InvalidArgument,
              "past length");
  CHECK_ERROR(executor.forward(1, two), NoFreeRow, "1 row");
  CHECK_ERROR(executor.begin_prefill(0, some_tokens(5)), InvalidArgument, "at most 4");
  CHECK_ERROR(executor.begin_prefill(0, two, 2), Unsupported, "last token");
  CHECK_ERROR(executor.begin_decode(std::vector<DecodeToken>{{0, 1}, {0, 2}}), InvalidArgument,
              "twice");
  CHECK_ERROR(executor.begin_decode(std::vector<DecodeToken>{{0, 1}, {1, 2}}), NoFreeRow);
  CHECK_ERROR(executor.rewind(0, 3), InvalidArgument, "has 2 tokens");
  CHECK_ERROR(executor.rewind(0, 1), Unsupported, "rewindable_kv");
  CHECK(model.device->calls().empty());
  CHECK(executor.status() == status);
  CHECK(executor.forward(0, some_tokens(38)).argmax() ==
        formula_best(Tokens{1, 2} + some_tokens(38), 1000));
}

TEST_CASE("a failed job loses its own sequence until that is reset") {
  FakeModel model({.prefill_chunk = 4, .kv_rows = 2}, {.faults = {{FakeFault::Kind::Error, 3}}});
  Executor& executor = model.executor;
  executor.forward(0, Tokens{1, 2});
  CHECK_ERROR(executor.forward(1, some_tokens(20)), DeviceFailed);
  CHECK(executor.ready());
  CHECK(executor.length(1) == 0);
  CHECK_ERROR(executor.forward(1, Tokens{3}), SequenceLost, "reset");
  CHECK(executor.forward(0, Tokens{3}).argmax() == formula_best({1, 2, 3}, 1000));
  executor.reset_sequence(1);
  CHECK(executor.forward(1, Tokens{4, 5}).argmax() == formula_best({4, 5}, 1000));
}

TEST_CASE("a device that breaks down loses every sequence, and the status says so") {
  for (const auto kind : {FakeFault::Kind::Hang, FakeFault::Kind::Unplug}) {
    FakeModel model({.kv_rows = 2}, {.faults = {{kind, 2}}},
                    {.runtime = {.job_timeout = std::chrono::milliseconds(5)}});
    Executor& executor = model.executor;
    executor.forward(0, Tokens{1, 2});
    const auto before = JsonDocument::parse(executor.status(), "status");
    CHECK(before.root().at("ready").as_bool());
    CHECK(before.root().at("host_pipeline_ready").as_bool());
    CHECK_FALSE(before.root().at("hardware_submission_ready").as_bool());
    CHECK(before.root().at("plan").at("vocabulary_size").as_uint32() == 1000);

    CHECK_THROWS_AS(executor.forward(1, Tokens{3}), Error);
    const auto after = JsonDocument::parse(executor.status(), "status");
    CHECK_FALSE(after.root().at("ready").as_bool());
    CHECK_CONTAINS(after.root().at("reason").as_string(), "recover()");
    CHECK(executor.is_lost(0));

    executor.recover();
    CHECK_ERROR(executor.forward(0, Tokens{3}), SequenceLost);
    executor.reset_sequence(0);
    CHECK(executor.forward(0, Tokens{3}).argmax() == formula_best({3}, 1000));
  }
}

TEST_CASE("a device that keeps no KV gets the whole history in each job") {
  FakeModel model({.prefill_chunk = 4, .kv_rows = 2}, {.keeps_kv = false});
  CHECK(model.executor.context_length() == 4);
  CHECK(model.executor.kv_rows() == 1);
  model.executor.forward(0, Tokens{1, 2, 9});
  model.executor.rewind(0, 2);
  CHECK(model.executor.forward(0, Tokens{3}).argmax() == formula_best({1, 2, 3}, 1000));
  CHECK(calls_of(*model.device, Kind::Submit).back().graph == "prefill");
  CHECK_ERROR(model.executor.forward(0, Tokens{4, 5}), ContextFull, "keeps no KV");
}

TEST_CASE("a steady greedy decode step allocates nothing") {
  const Scratch scratch;
  // A first, longer sequence lets the fake grow its own history.
  Executor executor(build_language_package(scratch.path()), std::make_shared<FakeDevice>());
  executor.forward(0, some_tokens(200));
  executor.reset_sequence(0);
  Token token = 1;
  const auto decode = [&](int steps) {
    for (int step = 0; step < steps; ++step) token = executor.forward(0, {&token, 1}).argmax();
  };
  decode(4);
  CHECK(count_allocations([&] { decode(100); }) == 0);
  CHECK(token == formula_tokens({1}, 104, 1000).back());
}

TEST_CASE("the Qwen-shaped package matches the formula over 5,000 + 256 tokens, its loader gone") {
  Executor executor(load_calbin(source_path("testdata/qwen3-shaped")),
                    std::make_shared<FakeDevice>());
  const Tokens prompt = some_tokens(5000);
  Tokens tokens{executor.forward(0, prompt).argmax()};
  while (tokens.size() < 256) tokens.push_back(executor.forward(0, {&tokens.back(), 1}).argmax());
  CHECK(tokens == formula_tokens(prompt, 256, 151936));
}

}  // namespace calrt::test
