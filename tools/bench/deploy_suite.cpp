#include <algorithm>

#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/system.h"
#include "bench/workloads.h"
#include "calrt/device/fake.h"
#include "calrt/runtime.h"
#include "files/temporary_folder.h"

namespace calrt::tools {
namespace {

constexpr std::uint64_t kDeployBytes = std::uint64_t{8} << 30;
constexpr double kDeployGigabytes = kDeployBytes / 1e9;
constexpr double kDeployMemoryLimitMib = 128;
constexpr int kDeployRounds = 3;

struct DeployMode {
  std::string name;
  ParameterMode mode;
  double peak_bytes = 0;
};

Trial deploy_trial(const Calbin& package, DeployMode& mode) {
  return [&package, &mode] {
    const auto deploy = [&] {
      const Runtime runtime(package,
                            std::make_shared<FakeDevice>(FakeOptions{.discard_weights = true}),
                            {.parameter_mode = mode.mode});
    };
    double seconds = 0;
    const MemoryUse memory = memory_use([&] { seconds = wall_seconds(deploy); });
    mode.peak_bytes = std::max(mode.peak_bytes, memory.peak);
    return kDeployGigabytes / seconds;
  };
}

double dd_speed(const Calbin& package) {
  return kDeployGigabytes / wall_seconds([&] {
           for (const WeightPiece& piece : package.weights) {
             run_baseline({"dd", "if=" + package.path_of(piece).string(), "of=/dev/null", "bs=1M",
                           "status=none"});
           }
         });
}

}  // namespace

BenchResults deploy_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  LanguagePackageSpec spec = qwen_shaped_spec();
  spec.weight_bytes = kDeployBytes / spec.chips;
  const Calbin package = build_language_package(folder.path(), spec);
  dd_speed(package);  // Whoever reads first pays for filling the page cache.

  std::vector<DeployMode> modes{{"stream", ParameterMode::Stream}, {"mmap", ParameterMode::Mmap}};
  std::vector<Trial> trials;
  for (DeployMode& mode : modes) trials.push_back(deploy_trial(package, mode));
  trials.emplace_back([&] { return dd_speed(package); });
  const std::vector<double> speeds = medians(trials, kDeployRounds);

  BenchResults results;
  for (std::size_t i = 0; i < modes.size(); ++i) {
    const std::string title = "deploying 8 GiB, " + modes[i].name;
    results.push_back({.name = "deploy_" + modes[i].name,
                       .title = title,
                       .value = speeds[i],
                       .unit = "GB/s",
                       .baseline = "dd",
                       .baseline_value = speeds.back(),
                       .target = {.at_least = 0.8}});
    results.push_back({.name = "deploy_" + modes[i].name + "_memory",
                       .title = title + ": peak memory",
                       .value = modes[i].peak_bytes / kMebibyte,
                       .unit = "MiB",
                       .baseline = "limit",
                       .baseline_value = kDeployMemoryLimitMib,
                       .target = {.at_most = 1}});
  }
  return results;
}

}  // namespace calrt::tools
