// Devices that stay sick, refuse or hang.
#include <atomic>
#include <future>
#include <limits>
#include <numeric>
#include <thread>

#include "calrt/device/forwarding.h"
#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"
#include "llm/schedule/troubled_device.h"
#include "runtime/fault_policy.h"

namespace calrt::test {
namespace {

using namespace std::chrono_literals;

/// A driver that cannot be interrupted: its reads and waits block for as long as it is frozen.
class FreezingDevice final : public ForwardingDevice {
 public:
  FreezingDevice() : ForwardingDevice(std::make_shared<FakeDevice>()) {
    capabilities_.keeps_weights = true;
  }

  const DeviceCapabilities& capabilities() const override { return capabilities_; }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    block();
    inner().read(from, bytes, stride);
  }
  void wait(JobId job, std::chrono::milliseconds timeout) override {
    if (job == freezes_at_job) is_frozen = true;
    block();
    inner().wait(job, timeout);
  }

  std::atomic<JobId> freezes_at_job = 0;
  std::atomic<bool> is_frozen = false;
  std::atomic<bool> is_blocking = false;

 private:
  void block() {
    while ((is_blocking = is_frozen.load())) std::this_thread::sleep_for(1ms);
  }

  DeviceCapabilities capabilities_ = inner().capabilities();
};

void until(const std::function<bool()>& condition) {
  for (int tries = 0; !condition(); ++tries) {
    REQUIRE(tries < 60'000);
    std::this_thread::sleep_for(1ms);
  }
}

void check_answers(Engine& engine, std::uint32_t count) {
  std::vector<Stream> streams;
  for (Token seed = 0; seed < count; ++seed) {
    streams.push_back(engine.submit({.prompt = some_tokens(20, seed), .max_new_tokens = 5}));
  }
  for (Token seed = 0; seed < count; ++seed) {
    CHECK(streams[seed].result().tokens == formula_tokens(some_tokens(20, seed), 5, 1000));
  }
}

std::shared_ptr<FakeDevice> fake_with(std::vector<FakeFault> faults) {
  return std::make_shared<FakeDevice>(FakeOptions{.faults = std::move(faults)});
}

}  // namespace

TEST_CASE("rests grow, and get short again only after a long run of tokens") {
  DeviceHealth health;
  health.report_fault();
  CHECK(health.take_rest() == 0ms);
  health.report_fault();
  for (const auto rest : {50ms, 100ms, 200ms}) CHECK(health.take_rest() == rest);
  const auto rest_after = [&](int tokens) {
    while (tokens-- > 0) health.report_success();
    CHECK_FALSE(health.keeps_failing());
    for (int job = 0; job < 3; ++job) health.report_useless_job();
    return health.take_rest();
  };
  CHECK(rest_after(5) == 400ms);
  CHECK(rest_after(64) == 50ms);
  for (int rest = 0; rest < 100; ++rest) health.take_rest();
  CHECK(health.take_rest() == 30s);
}

TEST_CASE("a device that fails every job, or gives only NaN, costs no request and is taken out") {
  using enum FakeFault::Kind;
  for (const auto kind : {Error, Nan, Unplug, Hang}) {
    for (const LanguagePackageSpec& spec : {LanguagePackageSpec{.kv_rows = 4}, kVendorShaped}) {
      const Scratch scratch;
      const auto sick = fake_with({{kind, 1, true}});
      Engine engine(build_language_package(scratch.path(), spec), {sick, fake_with({})}, {},
                    {.executor = {.runtime = {.job_timeout = 2ms}}, .retries = 1});
      for (int round = 0; round < 5; ++round) check_answers(engine, 8);
      until([&] { return engine.status().devices[0].rests >= 2; });

      const EngineStatus status = engine.status();
      CHECK((status.completed == 40 && status.ready && status.devices[1].faults == 0));
      CHECK_FALSE(status.devices[0].ready);
      CHECK_CONTAINS(status.devices[0].reason, "keeps failing");
    }
  }
}

TEST_CASE("only a recovery that waiting cannot mend is final") {
  struct Unresettable final : ForwardingDevice {
    Unresettable() : ForwardingDevice(fake_with({{FakeFault::Kind::Unplug, 1}})) {}
    const DeviceCapabilities& capabilities() const override { return claimed; }
    void reset() override { throw Error(code, "no reset"); }

    DeviceCapabilities claimed = inner().capabilities();
    ErrorCode code{};
  };
  struct Case {
    ErrorCode code;
    bool forbids_retry, is_behind_link, is_final;
  };
  using enum ErrorCode;
  for (const Case& each : {Case{DeviceLost, false, false, false},
                           {Io, true, false, false},
                           {DeviceRefused, false, false, true},
                           {DeviceRefused, false, true, false},
                           {DeviceTimeout, true, false, true},
                           {DeviceTimeout, true, true, false}}) {
    const Scratch scratch;
    const auto device = std::make_shared<Unresettable>();
    device->code = each.code;
    device->claimed.forbids_retry = each.forbids_retry;
    device->claimed.keeps_weights = each.is_behind_link;
    Engine engine(build_language_package(scratch.path()), {device}, {}, {.retries = 0});
    CHECK_ERROR(engine.submit({.prompt = {1}}).result(), DeviceLost);
    until([&] { return engine.status().devices[0].reason.ends_with("no reset"); });
    CHECK(engine.status().devices[0].final_fault.has_value() == each.is_final);
  }
}

TEST_CASE("a device that gets well earns its way back with no request's help") {
  using enum FakeFault::Kind;
  const Scratch scratch;
  const auto device = fake_with({{Error, 1}, {Error, 2}, {Nan, 3}, {Error, 5}});
  Engine engine(build_language_package(scratch.path()), {device}, {}, {.retries = 1});
  CHECK_ERROR(engine.submit({.prompt = {1}}).result(), DeviceFailed);
  until([&] { return engine.status().ready; });
  CHECK(engine.status().devices[0].rests == 3);
  CHECK(device->job_count() == 7);
  check_answers(engine, 2);
}

TEST_CASE("requests that ban every token themselves do not count against the device") {
  const Scratch scratch;
  Engine engine(build_language_package(scratch.path(), {.vocabulary = 2}),
                {fake_with({}), fake_with({})});
  constexpr float kBan = -std::numeric_limits<float>::infinity();
  for (int request = 0; request < 5; ++request) {
    CHECK_ERROR(
        engine.submit({.prompt = {1}, .sampling = {.logit_bias = {{0, kBan}, {1, kBan}}}}).result(),
        InvalidLogits);
  }
  const auto devices = engine.status().devices;
  CHECK(devices[0].faults + devices[1].faults == 0);
  CHECK(devices[0].stats.jobs + devices[1].stats.jobs == 5);
}

TEST_CASE("a refused job fails only its own request, at once or over a link") {
  for (const bool late : {false, true}) {
    for (const auto graphs : {LanguageGraphs::PrefillAndDecode, LanguageGraphs::DecodeOnly}) {
      const Scratch scratch;
      Engine engine(build_language_package(scratch.path(), {.kv_rows = 4, .graphs = graphs}),
                    {std::make_shared<TroubledDevice>(FakeOptions{.job_ms = 0.1},
                                                      Trouble{.refuses_late = late})},
                    {}, {.retries = 0});
      const Stream refused =
          engine.submit({.prompt = some_tokens(18) + std::vector{kRefusedToken}});
      check_answers(engine, 3);
      CHECK_ERROR(refused.result(), DeviceRefused, "not that token");
      if (!late) CHECK(engine.status().devices[0].stats.recoveries == 0);
    }
  }
}

TEST_CASE("a device whose probe is overdue gets no work, and shows as not ready") {
  const Scratch scratch;
  const auto frozen = std::make_shared<FreezingDevice>();
  Engine engine(build_language_package(scratch.path()), {frozen, fake_with({})}, {},
                {.probe_interval = 1ms});
  frozen->is_frozen = true;
  until([&] { return frozen->is_blocking.load(); });
  check_answers(engine, 4);
  until([&] { return !engine.status().devices[0].ready; });
  CHECK_CONTAINS(engine.status().devices[0].reason, "probe");
  frozen->is_frozen = false;
  until([&] { return engine.status().devices[0].ready; });
}

TEST_CASE("stopping does not wait for a hung job, whether or not its device can give up") {
  const RuntimeOptions patient{.job_timeout = 24h};
  const std::vector<Token> two_tokens = formula_tokens({1, 2}, 2, 1000);
  FakeModel model({}, {.faults = {{FakeFault::Kind::Hang, 3}}}, {.runtime = patient});
  auto generated = std::async(std::launch::async, [&] {
    return Generator(model.executor, {}, {.retries = 0})
        .generate({.prompt = {1, 2}},
                  {.is_cancelled = [&] { return model.device->job_count() == 3; }});
  });

  const auto hanging = fake_with({{FakeFault::Kind::Hang, 3}});
  const auto frozen = std::make_shared<FreezingDevice>();
  frozen->freezes_at_job = 3;
  std::vector<Stream> streams;
  {
    Engine engine(model.package, {hanging, frozen}, {}, {.executor = {.runtime = patient}});
    while (streams.size() < 2) streams.push_back(engine.submit({.prompt = {1, 2}}));
    until([&] { return hanging->job_count() == 3 && frozen->is_blocking; });
    engine.stop();
    CHECK(engine.status().cancelled == 2);
    CHECK(engine.submit({.prompt = {1}}).result().finish_reason == FinishReason::Cancelled);
  }
  frozen->is_frozen = false;
  until([&] { return frozen.use_count() == 1; });
  for (const GenerationResult& result :
       {streams[0].result(), streams[1].result(), generated.get()}) {
    CHECK(result.finish_reason == FinishReason::Cancelled);
    CHECK(result.tokens == two_tokens);
  }
}

TEST_CASE("an engine speculates for several requests at once, and says what a package lacks") {
  std::vector<Token> passage(60);
  std::iota(passage.begin(), passage.end(), 100);
  const Scratch scratch;
  const auto device = std::make_shared<FakeDevice>(
      FakeOptions{.script = {{{1}, passage}}, .faults = {{FakeFault::Kind::Error, 20}}});
  Engine engine(
      build_language_package(scratch / "tiled",
                             {.kv_rows = 2, .prefill_logits = {.tiled = true}, .rewindable = true}),
      {device}, {}, {.speculate = 8});
  const GenerationRequest request{.prompt = passage + std::vector<Token>{1}, .max_new_tokens = 60};
  const Stream streams[] = {engine.submit(request), engine.submit(request)};
  for (const Stream& stream : streams) CHECK(stream.result().tokens == passage);
  CHECK(engine.status().accepted_tokens > 16);
  CHECK_ERROR(Engine(build_language_package(scratch / "vendor", kVendorShaped), {device}, {},
                     {.speculate = 8}),
              Unsupported, "rewindable");
}

}  // namespace calrt::test
