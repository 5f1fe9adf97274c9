#include <algorithm>

#include <fmt/format.h>

#include "bench/measure.h"
#include "bench/suites.h"
#include "calrt/chain.h"
#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "files/temporary_folder.h"

namespace calrt::tools {
namespace {

constexpr std::uint64_t kStreamFrames = 1000;
constexpr double kFrameJobMs = 5;

/// With the tensors of the vendor's two packages: bf16 [32,32,C] to [64,64,C].
struct ResizeShape {
  const char* name;
  std::uint64_t channels;
};

BenchResult measure_frames(const ResizeShape& resize, double link_mbps, bool shared) {
  const TemporaryFolder folder("calrt-bench");
  const TensorSpec input{"in_x", {32, 32, resize.channels}, DataType::Bf16};
  const TensorSpec output{"out_y", {64, 64, resize.channels}, DataType::Bf16};
  Calbin package = build_package(
      folder.path(), {.graphs = {{resize.name, {input}, {output}}}, .shared_slots = shared});
  const Submodel& graph = package.submodels[0];
  const auto bytes = static_cast<double>(graph.inputs[0].byte_size + graph.outputs[0].byte_size);
  const double link_ms = bytes / link_mbps / kMillisecondsPerSecond;
  // One link carries both directions. Shared addresses keep it idle while a job runs.
  const double frame_ms = shared ? link_ms + kFrameJobMs : std::max(link_ms, kFrameJobMs);

  const Chain chain({{std::move(package), resize.name}});
  const StageReport report = chain.run(
      std::make_shared<FakeDevice>(FakeOptions{.job_ms = kFrameJobMs, .link_mbps = link_mbps}),
      {.frames = kStreamFrames})[0];
  const char* addresses = shared ? "shared" : "separate";
  return {.name = fmt::format("frames_{}_{}_{}", resize.name, link_mbps, addresses),
          .title = fmt::format("{} at {} MB/s, {} addresses", resize.name, link_mbps, addresses),
          .value = static_cast<double>(report.frames) / to_seconds(report.wall_time),
          .unit = "frames/s",
          .baseline = "modelled limit",
          .baseline_value = kMillisecondsPerSecond / frame_ms,
          .target = {.at_least = 0.95}};
}

}  // namespace

BenchResults frames_suite(const SuiteInputs&) {
  BenchResults results;
  for (const ResizeShape& resize : {ResizeShape{"resize", 16}, ResizeShape{"resize_big", 256}}) {
    for (const double link_mbps : {400, 1600}) {
      for (const bool shared : {true, false}) {
        results.push_back(measure_frames(resize, link_mbps, shared));
      }
    }
  }
  return results;
}

}  // namespace calrt::tools
