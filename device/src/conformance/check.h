#pragma once

#include <span>
#include <stdexcept>

#include <fmt/format.h>

#include "calrt/device/conformance.h"

namespace calrt::conformance {

class Session;

/// A check passes by returning, and otherwise throws a Verdict or lets a device's Error through.
struct Check {
  std::string_view name;
  std::string_view claim;
  void (*run)(Session&);
  /// Whether it is about what a graph computes. Where each job deploys anew, the host does all
  /// else.
  bool is_of_graph = false;
};

std::span<const Check> memory_checks();
std::span<const Check> job_checks();
std::span<const Check> kv_checks();
/// These need ConformanceOptions::fail_next_job.
std::span<const Check> failure_checks();

struct Verdict : std::runtime_error {
  Verdict(CheckStatus outcome, const std::string& detail)
      : std::runtime_error(detail), status(outcome) {}

  CheckStatus status;
};

template <typename... Args>
void expect(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Verdict(CheckStatus::Failed, fmt::format(format, std::forward<Args>(args)...));
}

inline void skip_unless(bool applies, std::string_view reason) {
  if (!applies) throw Verdict(CheckStatus::Skipped, std::string(reason));
}

}  // namespace calrt::conformance
