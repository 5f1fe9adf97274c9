#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

namespace calrt::tools {

/// How far the weights are on their way, from 0 to 1. Any thread may call it.
class DeployProgress {
 public:
  /// At first the devices are deployed to one after another, and each has an equal part.
  explicit DeployProgress(std::size_t devices = 1) : devices_(std::max<std::size_t>(devices, 1)) {}

  /// A ProgressCallback's arguments.
  void report(std::uint64_t done, std::uint64_t total) {
    const std::lock_guard lock(mutex_);
    reported_ = std::chrono::steady_clock::now();
    is_under_way_ = done < total;
    if (!is_under_way_) ++finished_;
    current_ = is_under_way_ ? static_cast<double>(done) / static_cast<double>(total) : 0;
  }

  /// Of the first deployment.
  double at_start() const {
    const std::lock_guard lock(mutex_);
    return std::min(1.0,
                    (static_cast<double>(finished_) + current_) / static_cast<double>(devices_));
  }

  /// Of a recovery's, if there is one. One that fails says nothing, and only falls silent.
  std::optional<double> in_recovery() const {
    const std::lock_guard lock(mutex_);
    const bool is_recent = std::chrono::steady_clock::now() - reported_ < kLongestSilence;
    return is_under_way_ && is_recent ? std::optional(current_) : std::nullopt;
  }

 private:
  static constexpr std::chrono::seconds kLongestSilence{10};

  const std::size_t devices_;
  mutable std::mutex mutex_;
  std::size_t finished_ = 0;
  double current_ = 0;
  bool is_under_way_ = false;
  std::chrono::steady_clock::time_point reported_;
};

}  // namespace calrt::tools
