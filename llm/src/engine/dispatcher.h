#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/engine_request.h"

namespace calrt {

/// A request that has been given a row of a device.
struct Assignment {
  std::shared_ptr<EngineRequest> request;
  std::uint32_t row = 0;
  std::uint32_t kept = 0;  ///< How many of the row's cached tokens serve it.
};

/// All that an Engine's threads share: the queue, what each row of each device caches, and the
/// counts. Every call takes its one lock, and none touches a device.
class Dispatcher {
 public:
  Dispatcher(const EngineOptions& options, std::uint32_t prefill_chunk)
      : max_queued_(options.max_queued), retries_(options.retries), prefill_chunk_(prefill_chunk) {}

  /// Returns the device's index.
  std::size_t add_device(const Executor& executor);

  void enqueue(std::shared_ptr<EngineRequest> request);
  /// Ends a cancelled request if it is still queued.
  void withdraw(const std::shared_ptr<EngineRequest>& request);
  /// Cancels what is queued, and tells the workers to stop.
  void stop();
  EngineStatus status() const;

  // The rest is for the worker of `device`.

  /// Reports the device's totals and takes its new requests. Returns false once the engine stops.
  bool exchange(std::size_t device, const RuntimeStats& stats, std::vector<Assignment>& arrivals);
  /// Returns true when there is something to exchange, or false after `timeout` (0 for never).
  bool wait(std::size_t device, std::chrono::milliseconds timeout);

  /// Ends a request. Its row keeps the first `cached` tokens of its history.
  void finish(std::size_t device, const Assignment& assignment, std::size_t cached,
              const std::optional<Error>& failure = {});
  /// Puts a request whose KV is lost back at the head of the queue. If `blame` is set, the fault
  /// counts against its retries, and it may fail instead.
  void replay(std::size_t device, const Assignment& assignment, const Error& fault, bool blame);

  /// The device gets no requests until it is up again, and its caches are gone.
  void mark_down(std::size_t device, const Error& fault);
  void mark_up(std::size_t device);
  /// If no device is up, this counts against the retries of every queued request.
  void report_failed_recovery(std::size_t device, const Error& fault);

 private:
  struct Row {
    bool is_held = false;
    std::vector<Token> cached;
    std::uint64_t last_used = 0;
  };
  struct Device {
    DeviceStatus status;
    bool can_rewind = false;
    std::vector<Row> rows;
    std::vector<Assignment> arrivals;
    std::condition_variable has_news;
  };

  // The lock is held in these.
  void dispatch();
  void free_row(Device& device, std::uint32_t row, std::span<const Token> cached);
  /// Counts a fault against the request.
  bool survives(EngineRequest& request) const;
  void close(EngineRequest& request, const std::optional<Error>& failure);
  bool is_any_device_up() const;

  const std::uint32_t max_queued_;
  const std::uint32_t retries_;
  const std::uint32_t prefill_chunk_;

  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<EngineRequest>> queue_;
  std::deque<Device> devices_;
  EngineStatus totals_;
  std::uint64_t clock_ = 0;
  bool is_stopping_ = false;
};

}  // namespace calrt
