// What a Scheduler decides by the clock, on a clock that only jobs advance.
#include <numeric>

#include "calrt/device/recording.h"
#include "calrt/device/registry.h"
#include "calrt/llm/generator.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "llm/schedule/troubled_device.h"
#include "schedule/scheduler.h"

namespace calrt::test {
namespace {

using namespace std::chrono_literals;

constexpr LanguagePackageSpec kCopying{
    .context_length = 2048, .kv_rows = 4, .prefill_logits = {.tiled = true}, .rewindable = true};

std::vector<Token> passage_of(std::size_t length) {
  std::vector<Token> passage(length);
  std::iota(passage.begin(), passage.end(), kRefusedToken + 1);
  return passage;
}

struct Copying {
  std::chrono::milliseconds prefill_time;
  std::uint32_t speculate = 8;
  std::uint32_t requests = 1;
  /// The reply leaves the passage at every token of this many.
  std::size_t edit_every = 1000;
};

/// The time after the prompts for a reply of 500 tokens, where a decode job takes 5 ms.
std::chrono::nanoseconds time_to_copy(const Copying& how) {
  const std::vector<Token> passage = passage_of(500);
  std::vector<Token> reply = passage;
  for (std::size_t at = how.edit_every; at < reply.size(); at += how.edit_every) reply[at] = 2;
  const Scratch scratch;
  LanguagePackageSpec spec = kCopying;
  spec.prefill_chunk = 512;
  const auto device = std::make_shared<TroubledDevice>(
      FakeOptions{.script = {{{1}, reply}}},
      Trouble{.decode_time = 5ms, .prefill_time = how.prefill_time});
  Executor executor(build_language_package(scratch.path(), spec), device);
  Scheduler scheduler(
      executor, {.rows = 4, .speculate = how.speculate, .clock = [&] { return device->now; }});
  std::deque<Task> tasks;
  for (std::uint32_t row = 0; row < how.requests; ++row) {
    tasks.emplace_back(
        Completion({.prompt = passage + std::vector<Token>{1}, .max_new_tokens = 500},
                   ModelLimits::of(executor.plan(), device->capabilities(), how.speculate), {}),
        0);
    scheduler.admit(tasks.back(), row);
  }
  while (scheduler.step()) {
  }
  for (Task& task : tasks) CHECK(task.completion.take_result().tokens == reply);
  return device->now - how.requests * how.prefill_time;
}

double slowdown_by_drafts(Copying how) {
  const std::chrono::duration<double> drafted = time_to_copy(how);
  how.speculate = 0;
  return drafted / time_to_copy(how);
}

}  // namespace

TEST_CASE("drafts are made while they pay, and cost little where they do not") {
  CHECK(slowdown_by_drafts({.prefill_time = 7ms}) < 1 / 6.0);
  CHECK(slowdown_by_drafts({.prefill_time = 7ms, .edit_every = 20}) < 1 / 2.0);
  CHECK(slowdown_by_drafts({.prefill_time = 7ms, .requests = 2}) < 1 / 2.5);
  CHECK(slowdown_by_drafts({.prefill_time = 100ms}) < 1.1);
  CHECK(slowdown_by_drafts({.prefill_time = 30ms, .edit_every = 3}) < 1.1);
  // Alone a draft would pay, but one decode job gives four requests a token.
  CHECK(slowdown_by_drafts({.prefill_time = 25ms}) < 0.6);
  CHECK(slowdown_by_drafts({.prefill_time = 25ms, .requests = 4}) < 1.1);
}

TEST_CASE("a run whose drafts do not pay is recorded, and plays on a device that takes no time") {
  const Scratch scratch;
  const Calbin package = build_language_package(scratch / "package", kCopying);
  const std::vector<Token> passage = passage_of(60);
  const auto copy_on = [&](std::shared_ptr<DeviceIo> device) {
    Executor executor(package, std::move(device));
    return Generator(executor, {}, {.speculate = 8})
        .generate({.prompt = passage + std::vector<Token>{1}, .max_new_tokens = 60})
        .tokens;
  };
  const auto slow =
      std::make_shared<FakeDevice>(FakeOptions{.script = {{{1}, passage}}, .prefill_ms = 5});
  CHECK(copy_on(std::make_shared<RecordingDevice>(slow, scratch / "run.rec")) == passage);
  CHECK(copy_on(open_device("replay:path=" + (scratch / "run.rec").string())) == passage);
}

TEST_CASE("idle work runs a job at a time, gives way to a request, and leaves its prefix") {
  FakeModel model({.prefill_chunk = 4, .kv_rows = 2});
  const auto limits = ModelLimits::of(model.executor.plan(), model.device->capabilities(), 0);
  Scheduler scheduler(model.executor, {.rows = 2});
  Task idle(Completion({.prompt = some_tokens(20)}, limits, {}), 0);
  idle.is_idle_work = true;
  scheduler.admit(idle, 0);
  for (int step = 0; step < 3; ++step) scheduler.step();
  CHECK(model.device->job_count() == 2);

  Task request(Completion({.prompt = {1}, .max_new_tokens = 5}, limits, {}), 0);
  scheduler.admit(request, 1);
  while (!request.completion.finished()) scheduler.step();
  CHECK(model.device->job_count() == 2 + 5);
  while (scheduler.step()) {
  }
  CHECK(std::ranges::equal(scheduler.cached(0), some_tokens(20)));
  CHECK(model.executor.runtime().stats().read.transfers == 5);
}

}  // namespace calrt::test
