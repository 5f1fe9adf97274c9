#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/engine_request.h"
#include "engine/row_memory.h"
#include "schedule/scheduler.h"

namespace calrt {

/// A request that has been given a row of a device. The dispatcher keeps it alive until it departs.
struct Assignment {
  Task* task = nullptr;
  std::uint32_t row = 0;
};

struct WarmingReport {
  std::span<const Token> cached;
  std::size_t new_tokens = 0;
  bool goes_on = false;
  bool is_opening = false;
};

/// All that an Engine's threads share: the queue, which request has which row, what the other rows
/// cache, and the counts. Every call takes its one lock, and none touches a device.
class Dispatcher {
 public:
  using Clock = std::chrono::steady_clock;

  Dispatcher(std::uint32_t max_queued, std::uint32_t prefill_chunk)
      : max_queued_(max_queued), prefill_chunk_(prefill_chunk) {}

  /// Returns the device's index.
  std::size_t add_device(const Executor& executor, bool warms_ahead);

  void enqueue(std::shared_ptr<EngineRequest> request);
  /// Ends a cancelled request if it is still queued.
  void withdraw(const std::shared_ptr<EngineRequest>& request);
  /// Cancels every request, and tells the workers to stop.
  void stop();
  /// Ends the streams of a worker that is stuck in its device.
  void abandon(std::size_t device);
  EngineStatus status() const;

  // The rest is for the worker of `device`.

  /// Reports the device's totals and takes its new requests. Returns false once the engine stops.
  bool exchange(std::size_t device, const RuntimeStats& stats, const DeviceHealth& health,
                std::vector<Assignment>& arrivals);
  /// Whether the engine stopped so long ago that a job in flight is to be given up.
  bool has_run_out_of_grace() const;

  enum class Call : std::uint8_t { Work, Probe, Stop };
  /// Waits for requests or the end, for at most `probe_interval` (0 for ever). After Probe, the
  /// device gets no requests until it is marked up or down.
  Call wait(std::size_t device, std::chrono::milliseconds probe_interval);
  /// Waits out a rest, which is cut short if no other device is up. False once the engine stops.
  bool rest(std::size_t device, std::chrono::milliseconds pause);

  /// Ends a request or queues it again. `cached` is what its row now holds.
  void depart(std::size_t device, const Departure& departure, std::span<const Token> cached);

  /// A row and what to warm in it, if the device has no request. Conversations come first.
  std::optional<std::pair<std::uint32_t, WarmOrder>> take_warm_order(std::size_t device);
  void report_warming(std::size_t device, std::uint32_t row, const WarmingReport& report);

  /// The device gets no requests until it is up again, and its caches are gone.
  void mark_down(std::size_t device, std::string reason, std::optional<ErrorCode> final_fault = {});
  void mark_up(std::size_t device);
  /// If no device is up, this counts against the retries of every queued request.
  void report_failed_recovery(const Error& fault);

 private:
  struct Row {
    std::shared_ptr<EngineRequest> request;
    RowMemory memory;
    std::uint32_t tokens_on_arrival = 0;  ///< Of `request`.
  };
  struct Device {
    DeviceStatus status;
    bool can_rewind = false;
    bool warms_ahead = false;
    std::optional<Clock::time_point> probing_since;
    std::vector<Row> rows;
    std::vector<Assignment> arrivals;
    std::condition_variable has_news;

    bool takes_work() const { return status.ready && !probing_since; }
  };

  // The lock is held in these.
  void dispatch();
  /// Returns whether there was a row for it.
  bool place(const std::shared_ptr<EngineRequest>& request);
  bool has_other_device_for(const EngineRequest& request) const;
  std::shared_ptr<EngineRequest> free_row(Device& device, std::uint32_t row,
                                          std::span<const Token> cached);
  void order_warming(Device& device, std::uint32_t row, const EngineRequest& request);
  void requeue(std::shared_ptr<EngineRequest> request);
  void close(EngineRequest& request, const std::optional<Error>& failure = {});
  bool is_any_device_up() const;

  const std::uint32_t max_queued_;
  const std::uint32_t prefill_chunk_;

  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<EngineRequest>> queue_;
  std::deque<Device> devices_;
  bool has_recording_ = false;  ///< Some device is being recorded or replayed.
  EngineStatus totals_;
  std::uint64_t uses_ = 0;
  std::optional<Clock::time_point> stopped_at_;
};

}  // namespace calrt
