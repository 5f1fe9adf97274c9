// A language model's steps over the link.
#include "calrt/llm/executor.h"

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "calrt/llm/generator.h"
#include "device/link/loopback.h"
#include "device/link/plain_device.h"
#include "device/link/samples.h"
#include "harness/count_allocations.h"
#include "harness/formula.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

std::vector<Token> greedy_tokens(Executor& executor, std::uint32_t count) {
  return Generator(executor)
      .generate({.prompt = {5, 6, 7}, .sampling = {.temperature = 0}, .max_new_tokens = count})
      .tokens;
}

TEST_CASE("a decode step takes two round trips, and moves little more than its logits") {
  for (const bool tiled : {false, true}) {
    for (const std::uint32_t rows : {1, 4}) {
      INFO("tiled ", tiled, ", rows ", rows);
      const Scratch scratch;
      const LanguagePackageSpec spec{.kv_rows = rows, .decode_logits = {.tiled = tiled}};
      Loopback server(std::make_shared<FakeDevice>());
      Executor executor(build_language_package(scratch.path(), spec), server.connect());
      std::vector<DecodeToken> batch;
      for (SequenceId sequence = 0; sequence < rows; ++sequence) {
        executor.forward(sequence, std::vector<Token>{5});
        batch.push_back({sequence, 9});
      }
      for (int round = 0; round < 3; ++round) {
        server.round_trips = server.bytes_received = 0;
        const Step step = executor.begin_decode(batch);
        for (std::size_t row = 0; row < rows; ++row) step.logits(row);
        // The first step may also load its graph.
        CHECK(server.round_trips <= (round == 0 ? 3 : 2));
        CHECK(server.bytes_received < rows * spec.vocabulary * sizeof(Bf16) + 256);
      }
    }
  }
}

TEST_CASE("a steady step allocates nothing at either end") {
  const auto device = std::make_shared<PlainDevice>();
  device->logs = false;
  Loopback server(device);
  const auto client = server.connect();
  client->attach(sample_package());
  client->load(sample_graph());
  const std::vector<CsrValue> csrs{{0, 1}, {4, 9}};
  Bytes word(4);
  Bytes logits(100'000);
  const auto steps = [&] {
    for (int step = 0; step < 5; ++step) {
      client->write({0, 4096}, word);
      client->wait(client->submit(0, Slot::Ping, csrs), kAmpleTime);
      client->read({0, 8192}, logits, {32, 512});
    }
  };
  CHECK(count_allocations(steps) > 0);
  CHECK(count_allocations(steps) == 0);
}

TEST_CASE("a client that leaves with a job in flight leaves no KV to the next") {
  const Scratch scratch;
  const Calbin package = build_language_package(scratch.path(), {.chips = 2});
  Loopback server(std::make_shared<FakeDevice>(FakeOptions{.job_ms = 2}));
  {
    Executor dying(package, server.connect());
    dying.forward(0, std::vector<Token>{1, 2, 3, 4});
    const Step abandoned = dying.begin_prefill(0, std::vector<Token>{8, 9});
    server.cut();
  }
  Executor next(package, server.connect());
  CHECK(greedy_tokens(next, 5) == formula_tokens({5, 6, 7}, 5, 1000));
  CHECK(next.runtime().stats().bytes_deployed == 0);
}

TEST_CASE("a fault of each kind at each job gives the fault-free tokens or a clear error") {
  using Kind = FakeFault::Kind;
  constexpr std::uint32_t kTokens = 3;
  const Scratch scratch;
  const Calbin package = build_language_package(scratch.path());
  for (const Kind kind : {Kind::Error, Kind::Hang, Kind::Nan, Kind::Unplug}) {
    for (std::uint64_t job = 1; job <= kTokens; ++job) {
      INFO("kind ", static_cast<int>(kind), " at job ", job);
      Loopback server(std::make_shared<FakeDevice>(FakeOptions{.faults = {{kind, job}}}));
      Executor executor(package, server.connect(), {.runtime = {.job_timeout = Patience(20)}});
      std::vector<Token> tokens;
      try {
        tokens = greedy_tokens(executor, kTokens);
      } catch (const Error& error) {
        CHECK((kind == Kind::Nan && error.code() == ErrorCode::InvalidLogits));
        tokens = greedy_tokens(executor, kTokens);
      }
      CHECK(tokens == formula_tokens({5, 6, 7}, kTokens, 1000));
    }
  }
}

}  // namespace
}  // namespace calrt::test
