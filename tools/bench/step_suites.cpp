#include <cstring>

#include "bench/idle_device.h"
#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/workloads.h"
#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "files/temporary_folder.h"

namespace calrt::tools {
namespace {

constexpr int kStepRounds = 51;
constexpr std::uint32_t kStepsInTrial = 1000;

/// Does nothing but copy one prepared row when it is read, so all other time is the host's.
class CopyingDevice final : public IdleDevice {
 public:
  void read(DeviceAddress, std::span<std::byte> bytes, Stride) override {
    std::memcpy(bytes.data(), row_.data(), std::min(bytes.size(), kBenchRowBytes));
  }

 private:
  AlignedBytes row_ = make_logits(0);
};

GenerationRequest greedy_request() { return {.prompt = {1}, .max_new_tokens = kStepsInTrial}; }

/// The mean time from one token to the next, with a request's start and end shared among them.
template <typename Work>
Trial per_step(Work work) {
  return [work] { return wall_seconds(work) * kMicrosecondsPerSecond / kStepsInTrial; };
}

class GeneratorSteps {
 public:
  explicit GeneratorSteps(const Calbin& package, std::shared_ptr<Trace> trace = {})
      : executor_(package, std::make_shared<CopyingDevice>(),
                  {.runtime = {.trace = std::move(trace)}}) {}

  Trial trial() {
    return per_step(
        [this] { generator_.generate(greedy_request(), {.on_piece = [](const Piece&) {}}); });
  }

 private:
  Executor executor_;
  Generator generator_{executor_};
};

}  // namespace

BenchResults step_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  const Calbin package = build_language_package(folder.path(), qwen_shaped_spec());
  GeneratorSteps generator(package);
  Engine engine(package, {std::make_shared<CopyingDevice>()});
  const Trial streamed = per_step([&] {
    for (Stream stream = engine.submit(greedy_request()); stream.next();) {
    }
  });
  AlignedBytes from = make_logits(0);
  AlignedBytes to(kBenchRowBytes);
  // Through a volatile pointer, since nothing reads the copy and the compiler could drop it.
  void* (*volatile copy)(void*, const void*, std::size_t) = std::memcpy;
  const Trial copies = per_step([&] {
    for (std::uint32_t step = 0; step < kStepsInTrial; ++step) {
      copy(to.data(), from.data(), kBenchRowBytes);
    }
  });
  const std::vector<double> times = medians({generator.trial(), streamed, copies}, kStepRounds);
  const auto row = [&](std::string name, std::string title, double time, double most) {
    return BenchResult{.name = std::move(name),
                       .title = std::move(title),
                       .value = time,
                       .unit = "us",
                       .baseline = "memcpy of the row",
                       .baseline_value = times[2],
                       .target = {.at_most = most}};
  };
  return {row("decode_step", "greedy decode step, Generator", times[0], 2),
          row("decode_step_engine", "greedy decode step, Engine, streamed", times[1], 3)};
}

BenchResults tracing_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  const Calbin package = build_language_package(folder.path() / "package", qwen_shaped_spec());
  GeneratorSteps traced(package, std::make_shared<Trace>(folder.path() / "trace.json"));
  GeneratorSteps plain(package);
  const std::vector<double> times = medians({traced.trial(), plain.trial()}, kStepRounds / 10);
  return {{.name = "tracing",
           .title = "decode step, tracing on",
           .value = times[0],
           .unit = "us",
           .baseline = "tracing off",
           .baseline_value = times[1]}};
}

}  // namespace calrt::tools
