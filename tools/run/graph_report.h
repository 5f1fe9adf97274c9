#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "calrt/chain.h"
#include "calrt/compare.h"

namespace calrt::tools {

struct SavedOutput {
  std::string name;
  std::string file;
  std::uint64_t bytes = 0;
};

/// What came of a run of graphs.
struct GraphReport {
  std::string device;
  std::chrono::nanoseconds load_time{};
  std::uint32_t repeat = 1;
  std::vector<StageReport> stages;
  std::vector<SavedOutput> outputs;
  std::vector<Comparison> comparisons;

  /// Whether every comparison passed, and repeated runs were identical.
  bool passed() const;

  /// JSON on stdout, or a summary on stderr.
  void print(bool as_json) const;
  std::string page() const;
};

}  // namespace calrt::tools
