#include <cstring>

#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/workloads.h"
#include "calrt/llm/executor.h"
#include "calrt/llm/sampler.h"
#include "files/temporary_folder.h"

namespace calrt::tools {
namespace {

constexpr int kStepRounds = 50;
constexpr int kStepBurst = 100;

/// Does nothing but copy one prepared row when it is read, so all other time is the host's.
class CopyingDevice final : public DeviceIo {
 public:
  const DeviceCapabilities& capabilities() const override { return capabilities_; }
  bool attach(const PackageDescription&) override { return false; }
  GraphId load(const GraphDescription&) override { return graphs_++; }
  void write(DeviceAddress, std::span<const std::byte>) override {}
  void read(DeviceAddress, std::span<std::byte> bytes, Stride) override {
    std::memcpy(bytes.data(), row_.bytes().data(), std::min(bytes.size(), kBenchRowBytes));
  }
  void copy(DeviceAddress, DeviceAddress, std::uint64_t) override {}
  JobId submit(GraphId, Slot, std::span<const CsrValue>) override { return ++jobs_; }
  void wait(JobId, std::chrono::milliseconds) override {}
  void reset_row(std::uint32_t) override {}
  void reset() override {}

 private:
  DeviceCapabilities capabilities_{.name = "copying"};
  AlignedBytes row_ = make_logits(0);
  GraphId graphs_ = 0;
  JobId jobs_ = 0;
};

/// One sequence, decoded greedily on a CopyingDevice.
class DecodeLoop {
 public:
  explicit DecodeLoop(const TemporaryFolder& folder, std::shared_ptr<Trace> trace = {})
      : executor_(build_language_package(folder.path(), qwen_shaped_spec()),
                  std::make_shared<CopyingDevice>(), {.runtime = {.trace = std::move(trace)}}) {}

  /// Each trial is one step, from a token to the next.
  Trial trial() {
    return [this] {
      const auto step = [this] { token_ = sampler_.sample(executor_.forward(0, {&token_, 1})); };
      return wall_seconds(step) * kMicrosecondsPerSecond;
    };
  }

 private:
  Executor executor_;
  Sampler sampler_{{}};
  Token token_ = 1;
};

}  // namespace

BenchResults step_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  DecodeLoop loop(folder);
  AlignedBytes from = make_logits(0);
  AlignedBytes to(kBenchRowBytes);
  // Through a volatile pointer, since nothing reads the copy and the compiler could drop it.
  void* (*volatile copy)(void*, const void*, std::size_t) = std::memcpy;
  const Trial one_copy = [&] {
    return wall_seconds([&] { copy(to.bytes().data(), from.bytes().data(), kBenchRowBytes); }) *
           kMicrosecondsPerSecond;
  };
  const std::vector<double> times = medians({loop.trial(), one_copy}, kStepRounds, kStepBurst);
  return {{.name = "decode_step",
           .title = "whole greedy decode step",
           .value = times[0],
           .unit = "us",
           .baseline = "memcpy of the row",
           .baseline_value = times[1],
           .target = {.at_most = 3}}};
}

BenchResults tracing_suite(const SuiteInputs&) {
  const TemporaryFolder traced_folder("calrt-bench");
  const TemporaryFolder plain_folder("calrt-bench");
  DecodeLoop traced(traced_folder, std::make_shared<Trace>(traced_folder.path() / "trace.json"));
  DecodeLoop plain(plain_folder);
  const std::vector<double> times =
      medians({traced.trial(), plain.trial()}, kStepRounds, kStepBurst);
  return {{.name = "tracing",
           .title = "decode step, tracing on",
           .value = times[0],
           .unit = "us",
           .baseline = "tracing off",
           .baseline_value = times[1]}};
}

}  // namespace calrt::tools
