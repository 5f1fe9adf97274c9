#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/device_io.h"

// The checks that every back end passes. They assume nothing about what a graph computes, only
// that the same history gives the same logits however it reaches the device.
namespace calrt {

struct ConformanceGraph {
  std::string submodel;
  LanguageContract contract;
};

/// What the suite deploys.
struct ConformancePackage {
  Calbin calbin;
  /// Prefill, then decode; one graph if it serves both; none if this is no language model.
  std::vector<ConformanceGraph> language_graphs;
};

/// Writes into `folder` a small package that leaves no check out. Its images are no real programs,
/// so it suits only a device that does not run them.
ConformancePackage write_conformance_package(const std::filesystem::path& folder);

enum class CheckStatus : std::uint8_t { Passed, Failed, Skipped };

/// "passed", "failed" or "skipped".
std::string_view to_string(CheckStatus status);

struct CheckResult {
  std::string name;  ///< Stable, such as "strided-read".
  CheckStatus status = CheckStatus::Passed;
  std::string detail;  ///< What holds, what went wrong, or why the check does not apply.
};

struct ConformanceOptions {
  std::chrono::milliseconds timeout = std::chrono::minutes(1);  ///< For one job.
  /// How far logits that should agree may differ, as a fraction of their row's spread. Graphs
  /// for prefill and decode round differently.
  double tolerance = 0.03;
  /// If you can make the device fail the next job that is submitted, do so here. It adds the check
  /// "failed-job", on what must follow.
  std::function<void()> fail_next_job;
  /// Called as each check ends.
  std::function<void(const CheckResult&)> on_result;
};

/// Runs every check, and overwrites whatever the device held. A device's errors become failed
/// checks; only a package with an error finding throws. The calls made depend on nothing but the
/// package and the device's answers, so a recording of them replays.
std::vector<CheckResult> check_conformance(DeviceIo& device, const ConformancePackage& package,
                                           const ConformanceOptions& options = {});

}  // namespace calrt
