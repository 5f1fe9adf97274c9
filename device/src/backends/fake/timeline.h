#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>

namespace calrt {

/// When a modelled device runs its jobs: one at a time, in order, while the host goes on.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  /// Queues a job and returns when it will end. After one that hangs, none ever does.
  Clock::time_point schedule(double ms, bool hangs);
  /// Drops the jobs that have not ended. A hang stays.
  void abandon();
  /// Ends a hang too.
  void reset();

  /// Any thread may ask.
  Clock::duration busy_time() const;

 private:
  bool hung_ = false;
  mutable std::mutex mutex_;
  Clock::time_point busy_until_;
  Clock::duration scheduled_{};
};

/// Sleeps, then spins for the last stretch: a sleep alone overshoots by 50 µs or more.
void pause_until(Timeline::Clock::time_point end);

/// The same within a wait(); false if that was given up first (see WaitWatch).
bool pause_unless_given_up(Timeline::Clock::time_point end);

/// Runs `transfer`, and takes at least as long as `bytes` need at `mbps`; 0 means no limit. `spare`
/// is told when that time ends, and may use what is left of it.
template <typename Transfer, typename Spare>
void over_link(double mbps, std::uint64_t bytes, Transfer transfer, Spare spare) {
  if (mbps == 0 || bytes == 0) return transfer();
  const auto start = Timeline::Clock::now();
  transfer();
  const std::chrono::duration<double, std::micro> time(static_cast<double>(bytes) / mbps);
  const auto end = start + std::chrono::ceil<Timeline::Clock::duration>(time);
  spare(end);
  pause_until(end);
}

}  // namespace calrt
