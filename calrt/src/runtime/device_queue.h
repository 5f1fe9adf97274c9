#pragma once

#include <chrono>
#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include "calrt/runtime.h"
#include "memory/footprint.h"

namespace calrt {

/// How the jobs between two failures ended. Jobs share it, so a Runtime keeps no list of old ones.
struct JobOutcomes {
  std::optional<Error> failure;
  std::uint64_t first_failed = 0;

  bool has_failed(std::uint64_t serial) const { return failure && serial >= first_failed; }
};

/// Every call to the device goes through here: it knows the jobs in flight, turns device errors
/// into failed jobs or a breakdown, and keeps the statistics and the trace.
class DeviceQueue {
 public:
  using Clock = Trace::Clock;

  /// `options` must outlive the object.
  DeviceQueue(std::shared_ptr<DeviceIo> device, const RuntimeOptions& options);

  const DeviceCapabilities& capabilities() const { return device_->capabilities(); }
  RuntimeStats& stats() { return stats_; }
  const std::optional<Error>& breakdown() const { return breakdown_; }
  /// Of the jobs in flight, and of the next one.
  const std::shared_ptr<JobOutcomes>& outcomes() const { return outcomes_; }
  Slot next_slot() const { return next_slot_; }

  /// Throws the breakdown, if there is one.
  void require_working() const;

  /// Keeps other threads off the device. Whoever calls the device holds this.
  std::unique_lock<std::recursive_mutex> hold() const { return std::unique_lock(ownership_->turn); }
  std::unique_lock<std::recursive_mutex> hold_unless(const std::function<bool()>& gives_up) const;
  /// The number of this Runtime's latest deployment.
  std::uint64_t deployment() const { return deployment_; }
  bool is_on_device(std::uint64_t deployment) const { return deployment == ownership_->deployment; }
  bool is_taken() const { return !is_on_device(deployment_); }
  /// Fails the jobs in flight if another Runtime has taken the device.
  void notice_if_taken();
  /// Makes the device this Runtime's, to be deployed to from nothing.
  void take();

  /// Runs `work` on the device as part of a deployment.
  void deploy(std::string_view what, const std::function<void(DeviceIo&)>& work);

  /// Fails the jobs in flight and resets the device, which is then ready to be deployed to.
  void reset();

  void write(DeviceAddress to, std::span<const std::byte> bytes);
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride);
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size);
  void reset_row(std::uint32_t row);
  void expect_greedy(std::uint32_t tokens);
  std::optional<JobTiming> job_timing();
  /// Says how much a device that deploys with each job has to move.
  void allow_for_weights(std::uint64_t bytes) { weight_bytes_ = bytes; }
  /// Reads a byte, which is no tensor traffic.
  void probe(DeviceAddress at);

  /// Waits for the jobs that keep the next job from using `footprint`.
  void make_room(const Footprint& footprint);

  /// Starts a job on the next slot and returns its serial number, which no reset reuses. `name`
  /// and `footprint` must outlive the job.
  std::uint64_t submit(GraphId graph, std::string_view name, const Footprint& footprint,
                       std::span<const CsrValue> csrs);

  /// Waits for the jobs in flight up to `serial`, each within its own timeout.
  void wait_through(std::uint64_t serial, std::optional<std::chrono::milliseconds> timeout = {});
  void wait_for_all() { wait_through(last_serial_); }

  void trace_host(std::string_view name, Clock::time_point begin);

 private:
  struct FlyingJob {
    std::uint64_t serial;
    JobId id;
    Slot slot;
    std::string_view name;
    const Footprint* footprint;
    Clock::time_point submitted;
  };

  /// An error breaks the device down, unless it has a code in `harmless`.
  template <typename Call>
  void call(const Call& work, std::initializer_list<ErrorCode> harmless = {});
  template <typename Call>
  void transfer(std::string_view name, TransferStats& stats, std::uint64_t bytes, const Call& work);
  std::chrono::milliseconds job_timeout() const;
  void fail_jobs(const Error& error);
  void break_down(const Error& error);
  void trace(Trace::Lane lane, std::string_view name, Clock::time_point begin,
             Clock::time_point end, std::uint64_t bytes = 0);

  std::shared_ptr<DeviceIo> device_;
  DeviceOwnership* ownership_ = nullptr;
  std::uint64_t deployment_ = 0;
  const RuntimeOptions& options_;
  std::shared_ptr<Trace> trace_;
  std::uint32_t traced_device_ = 0;
  RuntimeStats stats_;
  std::optional<Error> breakdown_;
  std::shared_ptr<JobOutcomes> outcomes_ = std::make_shared<JobOutcomes>();
  std::vector<FlyingJob> flying_;  ///< Oldest first; at most one for each slot.
  std::uint64_t last_serial_ = 0;
  std::uint64_t weight_bytes_ = 0;
  std::uint32_t tokens_ahead_ = 0;
  Slot next_slot_ = Slot::Ping;
  Clock::time_point last_job_end_;
};

}  // namespace calrt
