#include "engine/dispatcher.h"

#include <algorithm>
#include <utility>

#include "engine/placement.h"
#include "support/fail.h"
#include "support/retry_policy.h"
#include "support/timeout.h"
#include "text/text.h"

namespace calrt {

std::size_t Dispatcher::add_device(const Executor& executor) {
  const std::lock_guard lock(mutex_);
  const DeviceCapabilities& capabilities = executor.runtime().capabilities();
  Device& device = devices_.emplace_back();
  device.status = {.name = capabilities.name,
                   .hardware = capabilities.hardware,
                   .kv_rows = executor.kv_rows(),
                   .stats = executor.runtime().stats()};
  device.can_rewind = executor.can_rewind();
  device.rows.resize(executor.kv_rows());
  return devices_.size() - 1;
}

void Dispatcher::enqueue(std::shared_ptr<EngineRequest> request) {
  const std::lock_guard lock(mutex_);
  if (request->completion.finished()) return close(*request, std::nullopt);
  queue_.push_back(std::move(request));
  dispatch();
  if (queue_.size() <= max_queued_) return;
  queue_.pop_back();
  ++totals_.rejected;
  fail(ErrorCode::QueueFull, "no KV row is free and the queue of {} is full; try again later",
       count_of(max_queued_, "request"));
}

void Dispatcher::withdraw(const std::shared_ptr<EngineRequest>& request) {
  const std::lock_guard lock(mutex_);
  if (std::erase(queue_, request) > 0) close(*request, std::nullopt);
}

void Dispatcher::stop() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  for (const auto& request : std::exchange(queue_, {})) close(*request, std::nullopt);
  for (Device& device : devices_) device.has_news.notify_one();
}

EngineStatus Dispatcher::status() const {
  const std::lock_guard lock(mutex_);
  EngineStatus status = totals_;
  status.ready = is_any_device_up();
  status.queued = static_cast<std::uint32_t>(queue_.size());
  for (const Device& device : devices_) {
    status.running += device.status.running;
    status.devices.push_back(device.status);
  }
  return status;
}

bool Dispatcher::exchange(std::size_t device, const RuntimeStats& stats,
                          std::vector<Assignment>& arrivals) {
  const std::lock_guard lock(mutex_);
  devices_[device].status.stats = stats;
  arrivals.clear();
  arrivals.swap(devices_[device].arrivals);
  return !is_stopping_;
}

bool Dispatcher::wait(std::size_t index, std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  Device& device = devices_[index];
  const auto has_news = [&] { return is_stopping_ || !device.arrivals.empty(); };
  if (timeout.count() > 0)
    return device.has_news.wait_for(lock, bounded_timeout(timeout), has_news);
  device.has_news.wait(lock, has_news);
  return true;
}

void Dispatcher::finish(std::size_t device, const Assignment& assignment, std::size_t cached,
                        const std::optional<Error>& failure) {
  const std::lock_guard lock(mutex_);
  free_row(devices_[device], assignment.row,
           assignment.request->completion.history().first(cached));
  close(*assignment.request, failure);
  dispatch();
}

void Dispatcher::replay(std::size_t device, const Assignment& assignment, const Error& fault,
                        bool blame) {
  const std::lock_guard lock(mutex_);
  free_row(devices_[device], assignment.row, {});
  EngineRequest& request = *assignment.request;
  if (is_stopping_ || request.is_cancelled()) {
    close(request, std::nullopt);
  } else if (blame && !(is_worth_retrying(fault.code()) && survives(request))) {
    close(request, fault);
  } else {
    ++request.completion.stats().retries;
    queue_.push_front(assignment.request);
  }
  dispatch();
}

void Dispatcher::mark_down(std::size_t index, const Error& fault) {
  const std::lock_guard lock(mutex_);
  Device& device = devices_[index];
  device.status.ready = false;
  device.status.reason = fault.what();
  for (Row& row : device.rows) row.cached.clear();
}

void Dispatcher::mark_up(std::size_t index) {
  const std::lock_guard lock(mutex_);
  devices_[index].status.ready = true;
  devices_[index].status.reason.clear();
  dispatch();
}

void Dispatcher::report_failed_recovery(std::size_t device, const Error& fault) {
  const std::lock_guard lock(mutex_);
  devices_[device].status.reason = fault.what();
  if (is_any_device_up()) return;
  for (const auto& request : std::exchange(queue_, {})) {
    survives(*request) ? queue_.push_back(request) : close(*request, fault);
  }
}

void Dispatcher::dispatch() {
  while (!queue_.empty()) {
    std::vector<FreeRow> free_rows;
    std::vector<std::pair<Device*, std::uint32_t>> places;
    for (Device& device : devices_) {
      for (std::uint32_t index = 0; device.status.ready && index < device.rows.size(); ++index) {
        const Row& row = device.rows[index];
        if (row.is_held) continue;
        free_rows.push_back({row.cached, device.can_rewind, device.status.running, row.last_used});
        places.emplace_back(&device, index);
      }
    }
    if (free_rows.empty()) return;

    const Placement placement =
        place_request(queue_.front()->completion.history(), free_rows, prefill_chunk_);
    const auto [device, row] = places[placement.row];
    device->arrivals.push_back({queue_.front(), row, placement.kept});
    queue_.pop_front();
    device->rows[row].is_held = true;
    ++device->status.running;
    device->has_news.notify_one();
  }
}

void Dispatcher::free_row(Device& device, std::uint32_t index, std::span<const Token> cached) {
  Row& row = device.rows[index];
  row.is_held = false;
  row.cached.assign(cached.begin(), cached.end());
  row.last_used = ++clock_;
  --device.status.running;
}

bool Dispatcher::survives(EngineRequest& request) const {
  return ++request.faults_since_last_token <= retries_;
}

void Dispatcher::close(EngineRequest& request, const std::optional<Error>& failure) {
  Completion& completion = request.completion;
  if (failure) {
    ++totals_.failed;
  } else if (completion.finished()) {
    ++totals_.completed;
  } else {
    ++totals_.cancelled;
    request.publish(completion.cancel());
  }
  totals_.prompt_tokens += completion.stats().prompt_tokens;
  totals_.cached_tokens += completion.stats().cached_tokens;
  totals_.generated_tokens += completion.history().size() - completion.stats().prompt_tokens;
  request.close(failure);
}

bool Dispatcher::is_any_device_up() const {
  return std::ranges::any_of(devices_, [](const Device& device) { return device.status.ready; });
}

}  // namespace calrt
