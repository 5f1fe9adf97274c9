#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "status/status.h"

namespace calrt {

/// What a device's holder is doing. Its session writes, and any thread reads.
class Activity {
 public:
  using Clock = std::chrono::steady_clock;

  void begin(ProcessInfo process, Clock::time_point now = Clock::now());
  void note_package(std::string_view path);
  void note_jobs(std::uint64_t count, Clock::time_point now = Clock::now());

  /// Its rate is that of the last four to five seconds.
  DeviceHolder holder(Clock::time_point now = Clock::now()) const;

 private:
  static constexpr std::int64_t kSeconds = 5;

  struct Second {
    std::int64_t number = 0;  ///< Since begin().
    std::uint64_t jobs = 0;
  };

  mutable std::mutex mutex_;
  DeviceHolder holder_;
  Clock::time_point began_;
  std::array<Second, kSeconds> seconds_;
};

}  // namespace calrt
