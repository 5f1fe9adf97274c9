#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/dispatcher.h"
#include "engine/warmer.h"
#include "schedule/scheduler.h"

namespace calrt {

/// Drives one device's Scheduler for an Engine.
class DeviceWorker {
 public:
  DeviceWorker(Executor executor, std::shared_ptr<Dispatcher> dispatcher,
               const EngineOptions& options);

  /// The thread's body. It returns once the dispatcher has stopped and the device has no work.
  void run();

 private:
  // Each of these two returns false once the engine stops.
  bool wait_and_work();
  bool rest_and_recover();

  /// Steps until nothing is left to do, or the device is down.
  void work();
  /// Reports the totals, and admits what has arrived.
  void exchange();
  void hand_back_departures();
  void check_after_failed_job();
  void probe();
  void go_down();
  /// Why the device is down.
  std::string trouble();

  Executor executor_;
  std::shared_ptr<Dispatcher> dispatcher_;
  std::size_t index_;
  Scheduler scheduler_;
  Warmer warmer_;
  std::chrono::milliseconds probe_interval_;
  std::chrono::milliseconds probe_timeout_;
  std::optional<Dispatcher::Clock::time_point> probe_deadline_;
  std::uint64_t checked_faults_ = 0;
  bool is_down_ = false;
  bool has_warned_ = false;  ///< That the device stays down.
  std::vector<Assignment> arrivals_;
};

}  // namespace calrt
