#include "calrt/llm/engine.h"

#include <atomic>
#include <future>
#include <random>
#include <thread>
#include <tuple>

#include "calrt/device/registry.h"
#include "calrt/llm/generator.h"
#include "calrt/llm/model_text.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"

namespace calrt::test {
namespace {

// A program may have taken pointers to these: with `auto`, which a new overload would break, or
// with types that a new default argument would change.
[[maybe_unused]] constexpr std::tuple kDeduced{&Engine::submit,
                                               &ModelText::request_for_text,
                                               &ModelText::request_for_chat,
                                               &Sampler::sample,
                                               &open_device,
                                               &to_json};
[[maybe_unused]] constexpr Stream (Engine::*kSubmit)(GenerationRequest) = &Engine::submit;
[[maybe_unused]] constexpr GenerationRequest (ModelText::*kForText)(std::string_view) const =
    &ModelText::request_for_text;
[[maybe_unused]] constexpr GenerationRequest (ModelText::*kForChat)(
    std::span<const ChatMessage>, const ChatOptions&) const = &ModelText::request_for_chat;
[[maybe_unused]] constexpr std::vector<Token> (Tokenizer::*kEncodeMarked)(const MarkedText&) const =
    &Tokenizer::encode;

using namespace std::chrono_literals;
using Tokens = std::vector<Token>;

/// A fake whose jobs end only as the test allows, and which can be taken away for good.
class ControlledDevice final : public DeviceIo {
 public:
  explicit ControlledDevice(FakeOptions options = {})
      : fake(FakeModel::with_log(std::move(options))), capabilities_(fake.capabilities()) {
    capabilities_.keeps_weights = true;
  }

  const DeviceCapabilities& capabilities() const override { return capabilities_; }
  bool attach(const PackageDescription& package) override { return present().attach(package); }
  GraphId load(const GraphDescription& graph) override { return present().load(graph); }
  void write(DeviceAddress to, std::span<const std::byte> bytes) override {
    present().write(to, bytes);
  }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    present().read(from, bytes, stride);
  }
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) override {
    present().copy(from, to, size);
  }
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override {
    return present().submit(graph, slot, csrs);
  }
  void wait(JobId job, std::chrono::milliseconds timeout) override {
    while (job > last_job_allowed) std::this_thread::sleep_for(100us);
    present().wait(job, timeout);
  }
  void reset_row(std::uint32_t row) override { present().reset_row(row); }
  void reset() override { present().reset(); }

  void allow_all() { last_job_allowed = ~JobId{}; }

  FakeDevice fake;
  std::atomic<JobId> last_job_allowed = ~JobId{};
  std::atomic<bool> is_gone = false;

 private:
  FakeDevice& present() {
    if (is_gone) throw Error(ErrorCode::DeviceLost, "the cable is out");
    return fake;
  }

  DeviceCapabilities capabilities_;
};

struct Served {
  explicit Served(const LanguagePackageSpec& spec, const FakeOptions& fake = {},
                  const EngineOptions& options = {})
      : device(std::make_shared<ControlledDevice>(fake)),
        engine(build_language_package(scratch.path(), spec), {device}, {}, options) {}
  Served(const Served&) = delete;
  Served& operator=(const Served&) = delete;
  ~Served() { device->allow_all(); }

  Stream start(const Tokens& prompt, std::uint32_t count) {
    return engine.submit({.prompt = prompt, .max_new_tokens = count});
  }

  Scratch scratch;
  std::shared_ptr<ControlledDevice> device;
  Engine engine;
};

void wait_until(const std::function<bool()>& condition) {
  for (int tries = 0; !condition(); ++tries) {
    REQUIRE(tries < 60'000);
    std::this_thread::sleep_for(1ms);
  }
}

Tokens streamed_tokens(Stream& stream) {
  Tokens tokens;
  while (const auto piece = stream.next()) tokens.push_back(*piece->token);
  return tokens;
}

}  // namespace

TEST_CASE("64 threads on 4 rows each get what they would alone, through faults of every kind") {
  // They are far enough apart for a decode-only package to replay a whole history between them.
  FakeOptions faulty;
  for (std::uint64_t index = 1; index < 7; ++index) {
    constexpr std::array kKinds = {FakeFault::Kind::Error, FakeFault::Kind::Hang,
                                   FakeFault::Kind::Unplug};
    faulty.faults.push_back({kKinds[index % 3], index * 71});
  }
  const auto request_of = [](Token client) {
    return GenerationRequest{
        .prompt = some_tokens(1 + client % 23, client % 5),
        .sampling = {.temperature = client % 2 == 0 ? 0.F : 2.F, .seed = client},
        .max_new_tokens = 10 + client % 30};
  };
  for (const LanguagePackageSpec& spec : std::vector<LanguagePackageSpec>{
           {.prefill_chunk = 8, .kv_rows = 4, .decode_logits = {.tiled = true}, .rewindable = true},
           {.prefill_chunk = 8,
           .kv_rows = 4,
           .graphs = LanguageGraphs::Forward,
           .shared_slots = true},
           {.kv_rows = 4, .graphs = LanguageGraphs::DecodeOnly}}) {
    Served served(spec, faulty, {.executor = {.runtime = {.job_timeout = 2ms}}});
    std::vector<std::future<Tokens>> clients;
    for (Token client = 0; client < 64; ++client) {
      clients.push_back(std::async(std::launch::async, [&, client] {
        Stream stream = served.engine.submit(request_of(client));
        return streamed_tokens(stream);
      }));
    }
    FakeModel alone(spec);
    for (Token client = 0; client < 64; ++client) {
      CHECK(clients[client].get() == Generator(alone.executor).generate(request_of(client)).tokens);
    }
    CHECK(served.engine.status().completed == 64);
    CHECK(served.engine.status().devices[0].stats.recoveries > 0);
  }
}

TEST_CASE("no mix of shared prefixes, cancelling and faults gives a stream a wrong token") {
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](std::uint32_t bound) {
      return static_cast<std::uint32_t>(random() % bound);
    };
    const LanguagePackageSpec spec{.prefill_chunk = 2 + below(7),
                                   .kv_rows = 1 + below(3),
                                   .graphs = static_cast<LanguageGraphs>(below(3)),
                                   .shared_slots = below(3) == 0,
                                   .rewindable = below(2) == 0};
    std::vector<std::shared_ptr<DeviceIo>> devices;
    while (devices.size() < 1 + seed % 2) {
      FakeOptions fake{.strided_read = below(2) == 0};
      for (std::uint64_t job = 0; fake.faults.size() < 12;) {
        fake.faults.push_back({static_cast<FakeFault::Kind>(below(4)), job += 1 + below(20)});
      }
      devices.push_back(std::make_shared<FakeDevice>(fake));
    }
    const Scratch scratch;
    Engine engine(build_language_package(scratch.path(), spec), devices, {},
                  {.executor = {.runtime = {.job_timeout = 1ms}}, .retries = 100});

    std::vector<Tokens> histories{some_tokens(9), some_tokens(3, 1)};
    for (int round = 0; round < 6; ++round) {
      std::vector<std::pair<Tokens, Stream>> running;
      while (running.size() < 4) {
        Tokens prompt = histories[below(static_cast<std::uint32_t>(histories.size()))];
        prompt.resize(prompt.size() - 1 + below(4), 7);
        if (prompt.empty()) continue;
        running.emplace_back(prompt, engine.submit({.prompt = prompt, .max_new_tokens = 5}));
      }
      running[below(4)].second.cancel();
      for (auto& [prompt, stream] : running) {
        const Tokens tokens = streamed_tokens(stream);
        CHECK(tokens == formula_tokens(prompt, tokens.size(), 1000));
        histories.push_back(prompt + tokens);
        try {
          const GenerationResult result = stream.result();
          CHECK((tokens.size() == 5 || result.finish_reason == FinishReason::Cancelled));
        } catch (const Error& error) {
          CHECK(error.code() == ErrorCode::InvalidLogits);
        }
      }
    }
  }
}

TEST_CASE("the longest timeout means to wait, and does not overflow") {
  constexpr auto kNever = std::chrono::milliseconds::max();
  Served served(
      {}, {.job_ms = 5},
      {.executor = {.runtime = {.job_timeout = kNever}}, .retries = 0, .probe_interval = kNever});
  const Stream stream = served.start({1}, 3);
  CHECK(stream.wait_for_next(kNever));
  CHECK(stream.wait_for_result(kNever));
  CHECK(stream.result().tokens == formula_tokens({1}, 3, 1000));
}

TEST_CASE("four streams share their decode jobs, though nobody reads them") {
  Served served({.kv_rows = 4});
  served.device->last_job_allowed = 0;
  std::vector<Stream> streams;
  for (Token row = 0; row < 4; ++row) streams.push_back(served.start(some_tokens(5, row), 100));
  served.device->allow_all();
  wait_until([&] { return served.engine.status().completed == 4; });
  CHECK(served.device->fake.job_count() < 110);
  for (Token row = 0; row < 4; ++row)
    CHECK(streamed_tokens(streams[row]) == formula_tokens(some_tokens(5, row), 100, 1000));
}

TEST_CASE("a long prompt and a running stream take turns, on the two slots") {
  Served served({.prefill_chunk = 4, .kv_rows = 2});
  served.device->last_job_allowed = 1;
  Stream running = served.start({1, 2}, 100);
  running.next();
  const Stream late = served.start(some_tokens(80), 1);
  served.device->allow_all();
  CHECK(late.result().tokens == formula_tokens(some_tokens(80), 1, 1000));
  CHECK(running.result().tokens == formula_tokens({1, 2}, 100, 1000));

  std::string calls;
  for (const FakeCall& call : served.device->fake.calls()) {
    if (call.kind == FakeCall::Kind::Submit) calls += call.graph[0];
    if (call.kind == FakeCall::Kind::Read) calls += 'R';
  }
  // Each token is read and sampled while a chunk is in flight.
  CHECK_CONTAINS(calls, "pRdpRdpRdpRdpRdpRdpRdpRdpRdpRdpRdpRdpRdpRdpRd");
}

TEST_CASE("a second turn prefills only what is new, on the device that has the first") {
  const Scratch scratch;
  Engine engine(build_language_package(scratch.path(), {.kv_rows = 2}),
                {std::make_shared<FakeDevice>(), std::make_shared<FakeDevice>()});
  std::vector<Tokens> chats;
  for (Token chat = 0; chat < 4; ++chat) chats.push_back(some_tokens(20, chat));
  for (std::uint32_t turn = 0; turn < 3; ++turn) {
    for (Tokens& chat : chats) {
      const auto result = engine.submit({.prompt = chat, .max_new_tokens = 5}).result();
      CHECK(result.tokens == formula_tokens(chat, 5, 1000));
      // The answer's last token was never sent, and two more follow it.
      CHECK(result.stats.cached_tokens == (turn == 0 ? 0 : chat.size() - 3));
      chat = chat + result.tokens + Tokens{7, 7};
    }
  }
}

TEST_CASE("the queue is bounded, and cancelling frees a place in it at once") {
  Served served({}, {}, {.max_queued = 1});
  served.device->last_job_allowed = 0;
  const Stream running = served.start({1}, 3);
  const Stream queued = served.start({2}, 3);
  CHECK_ERROR(served.start({3}, 3), QueueFull, "try again");
  CHECK_ERROR(served.start(some_tokens(256), 3), ContextFull);
  queued.cancel();
  CHECK(queued.wait_for_result(0ms));
  CHECK(queued.result().finish_reason == FinishReason::Cancelled);
  const Stream next = served.start({3}, 3);
  CHECK_FALSE(next.wait_for_next(1ms));
  served.device->allow_all();
  CHECK(next.result().tokens == formula_tokens({3}, 3, 1000));
  const EngineStatus status = served.engine.status();
  CHECK((status.completed == 2 && status.cancelled == 1 && status.rejected == 1));
}

TEST_CASE("a dropped stream stops within two jobs, in prefill or in decode") {
  for (const JobId jobs : {3, 30}) {
    Served served({.prefill_chunk = 4});
    served.device->last_job_allowed = jobs;
    {
      const Stream dropped = served.start(some_tokens(80), 100);
      wait_until([&] { return served.device->fake.job_count() > jobs; });
    }
    served.device->allow_all();
    wait_until([&] { return served.engine.status().cancelled == 1; });
    CHECK(served.device->fake.job_count() <= jobs + 2);
    CHECK(served.start(some_tokens(90), 4).result().tokens ==
          formula_tokens(some_tokens(90), 4, 1000));
  }
}

TEST_CASE("a request that always fails, in the device or in the sampler, harms no other") {
  const auto logits = [](std::span<const Token> history, std::span<float> row) {
    if (history[0] == 13) throw std::runtime_error("unlucky");
    if (history[0] == 14)
      std::ranges::fill(row, std::numeric_limits<float>::quiet_NaN());
    else
      row[history.size()] = 1;
  };
  Served served({.kv_rows = 3}, {.logits = logits}, {.retries = 1});
  served.device->last_job_allowed = 0;
  const Stream failing = served.start({13, 1}, 5);
  const Stream sound = served.start({1, 2}, 5);
  const Stream useless = served.start({14, 1}, 5);
  served.device->allow_all();
  CHECK_ERROR(failing.result(), DeviceFailed, "unlucky");
  CHECK_ERROR(useless.result(), InvalidLogits);
  CHECK(sound.result().tokens == Tokens{2, 3, 4, 5, 6});
}

TEST_CASE("a request that always fails its decode job does not take the batch with it") {
  const auto logits = [](std::span<const Token> history, std::span<float> row) {
    if (history[0] == 13) throw std::runtime_error("unlucky");
    row[history.size()] = 1;
  };
  Served served({.kv_rows = 2, .graphs = LanguageGraphs::DecodeOnly}, {.logits = logits});
  served.device->last_job_allowed = 0;
  const Stream sound = served.start(some_tokens(40), 2);
  const Stream failing = served.start({13}, 2);
  served.device->allow_all();
  CHECK_ERROR(failing.result(), DeviceFailed, "unlucky");
  CHECK(sound.result().tokens == Tokens{40, 41});
}

TEST_CASE("a stream moves to another device when its own is gone") {
  const Scratch scratch;
  const auto first = std::make_shared<ControlledDevice>();
  first->last_job_allowed = 3;
  Engine engine(build_language_package(scratch.path()), {first, std::make_shared<FakeDevice>()});
  Stream stream = engine.submit({.prompt = {1, 2}, .max_new_tokens = 20});
  wait_until([&] { return first->fake.job_count() == 4; });
  first->is_gone = true;
  first->allow_all();
  CHECK(streamed_tokens(stream) == formula_tokens({1, 2}, 20, 1000));
  CHECK(engine.status().ready);
  CHECK_FALSE(engine.status().devices[0].ready);
}

TEST_CASE("an idle engine notices that its device is gone, fails requests, and comes back") {
  Served served({}, {}, {.retries = 1, .probe_interval = 1ms});
  served.device->is_gone = true;
  wait_until([&] { return !served.engine.status().ready; });
  CHECK_CONTAINS(served.engine.status().devices[0].reason, "the cable is out");
  CHECK_ERROR(served.start({1}, 3).result(), DeviceLost, "the cable is out");
  served.device->is_gone = false;
  wait_until([&] { return served.engine.status().ready; });
  CHECK(served.start({1}, 3).result().tokens == formula_tokens({1}, 3, 1000));
}

TEST_CASE("streams outlive their engine, and end as cancelled") {
  std::vector<Stream> streams;
  {
    Served served({.context_length = 1'000'000}, {.job_ms = 1});
    for (Token index = 0; index < 3; ++index) streams.push_back(served.start({index}, 900'000));
    streams[0].next();
  }
  for (const Stream& stream : streams)
    CHECK(stream.result().finish_reason == FinishReason::Cancelled);
}

}  // namespace calrt::test
