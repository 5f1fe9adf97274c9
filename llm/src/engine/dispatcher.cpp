#include "engine/dispatcher.h"

#include <algorithm>
#include <utility>

#include "engine/placement.h"
#include "support/fail.h"
#include "support/timeout.h"
#include "text/text.h"

namespace calrt {
namespace {

/// A probe is one round trip. After this long without an answer, the device shows as not ready.
constexpr std::chrono::seconds kProbeOverdue{1};

bool shuns(const EngineRequest& request, std::size_t device) {
  return std::ranges::find(request.shunned, device) != request.shunned.end();
}

}  // namespace

std::size_t Dispatcher::add_device(const Executor& executor, bool warms_ahead) {
  const std::lock_guard lock(mutex_);
  const DeviceCapabilities& capabilities = executor.runtime().capabilities();
  Device& device = devices_.emplace_back();
  device.status = {.name = capabilities.name,
                   .hardware = capabilities.hardware,
                   .kv_rows = executor.kv_rows(),
                   .stats = executor.runtime().stats()};
  device.can_rewind = executor.can_rewind();
  device.warms_ahead = warms_ahead;
  has_recording_ |= capabilities.repeatable;
  device.rows.resize(executor.kv_rows());
  return devices_.size() - 1;
}

void Dispatcher::enqueue(std::shared_ptr<EngineRequest> request) {
  const std::lock_guard lock(mutex_);
  if (stopped_at_ || request->completion.finished()) return close(*request);
  // Whatever is queued has no row that it would take, so this jumps no queue.
  if (place(request)) return;
  std::size_t room = max_queued_;
  for (const Device& device : devices_) room += device.probing_since ? device.rows.size() : 0;
  if (queue_.size() < room) return queue_.push_back(std::move(request));
  ++totals_.rejected;
  fail(ErrorCode::QueueFull, "no KV row is free and the queue of {} is full; try again later",
       count_of(max_queued_, "request"));
}

void Dispatcher::withdraw(const std::shared_ptr<EngineRequest>& request) {
  const std::lock_guard lock(mutex_);
  if (std::erase(queue_, request) > 0) close(*request);
}

void Dispatcher::stop() {
  const std::lock_guard lock(mutex_);
  stopped_at_ = Clock::now();
  for (const auto& request : std::exchange(queue_, {})) close(*request);
  for (Device& device : devices_) {
    for (const Row& row : device.rows) {
      if (row.request) row.request->mark_cancelled();
    }
    device.has_news.notify_one();
  }
}

void Dispatcher::abandon(std::size_t device) {
  const std::lock_guard lock(mutex_);
  for (const Row& row : devices_[device].rows) {
    if (!row.request) continue;
    row.request->abandon();
    ++totals_.cancelled;
  }
}

EngineStatus Dispatcher::status() const {
  const std::lock_guard lock(mutex_);
  EngineStatus status = totals_;
  status.queued = static_cast<std::uint32_t>(queue_.size());
  for (const Device& device : devices_) {
    status.running += device.status.running;
    for (const Row& row : device.rows) status.warming += row.memory.order || row.memory.is_warming;
    DeviceStatus& shown = status.devices.emplace_back(device.status);
    for (const Row& row : device.rows) {
      const auto tokens = row.request ? row.request->token_count()
                                      : static_cast<std::uint32_t>(row.memory.cached.size());
      shown.rows.push_back({row.request != nullptr, tokens});
      if (row.request) shown.generated_tokens += tokens - row.tokens_on_arrival;
    }
    if (device.probing_since && Clock::now() - *device.probing_since > kProbeOverdue) {
      shown.ready = false;
      shown.reason = "it has not answered a probe";
    }
  }
  status.ready = std::ranges::any_of(status.devices, &DeviceStatus::ready);
  return status;
}

bool Dispatcher::exchange(std::size_t index, const RuntimeStats& stats, const DeviceHealth& health,
                          std::vector<Assignment>& arrivals) {
  const std::lock_guard lock(mutex_);
  Device& device = devices_[index];
  device.status.stats = stats;
  device.status.faults = health.faults();
  device.status.rests = health.rests();
  arrivals.clear();
  arrivals.swap(device.arrivals);
  return !stopped_at_;
}

bool Dispatcher::has_run_out_of_grace() const {
  const std::lock_guard lock(mutex_);
  return stopped_at_ && Clock::now() - *stopped_at_ >= kStopGrace;
}

Dispatcher::Call Dispatcher::wait(std::size_t index, std::chrono::milliseconds probe_interval) {
  std::unique_lock lock(mutex_);
  Device& device = devices_[index];
  const auto has_news = [&] { return stopped_at_ || device.status.running > 0; };
  if (probe_interval.count() <= 0) device.has_news.wait(lock, has_news);
  if (device.has_news.wait_for(lock, bounded_timeout(probe_interval), has_news)) {
    return device.status.running > 0 ? Call::Work : Call::Stop;
  }
  device.probing_since = Clock::now();
  return Call::Probe;
}

bool Dispatcher::rest(std::size_t index, std::chrono::milliseconds pause) {
  std::unique_lock lock(mutex_);
  const auto begin = Clock::now();
  std::condition_variable& has_news = devices_[index].has_news;
  has_news.wait_until(lock, begin + std::min(pause, kLongestRestAlone),
                      [&] { return stopped_at_.has_value(); });
  has_news.wait_until(lock, begin + pause, [&] { return stopped_at_ || !is_any_device_up(); });
  return !stopped_at_;
}

void Dispatcher::depart(std::size_t device, const Departure& departure,
                        std::span<const Token> cached) {
  const std::lock_guard lock(mutex_);
  const auto request = free_row(devices_[device], departure.row, cached);
  if (departure.cause) request->shunned.push_back(device);
  request->insists = request->retries.raise_suspicion();
  if (departure.kind == Departure::Kind::Done) {
    close(*request);
    order_warming(devices_[device], departure.row, *request);
  } else if (departure.kind == Departure::Kind::Replay) {
    requeue(request);
  } else if (departure.kind == Departure::Kind::Useless && has_other_device_for(*request) &&
             request->retries.spend()) {
    ++request->completion.stats().retries;
    request->insists = true;
    requeue(request);
  } else {
    close(*request, as_error(departure.cause));
  }
  dispatch();
}

void Dispatcher::mark_down(std::size_t index, std::string reason,
                           std::optional<ErrorCode> final_fault) {
  const std::lock_guard lock(mutex_);
  Device& device = devices_[index];
  device.status.ready = false;
  device.status.reason = std::move(reason);
  device.status.final_fault = final_fault;
  device.probing_since.reset();
  for (Row& row : device.rows) row.memory = {};
  for (; !device.arrivals.empty(); device.arrivals.pop_back()) {
    requeue(free_row(device, device.arrivals.back().row, {}));
  }
  for (Device& resting : devices_) resting.has_news.notify_one();
  dispatch();
}

void Dispatcher::mark_up(std::size_t index) {
  const std::lock_guard lock(mutex_);
  Device& device = devices_[index];
  device.status.ready = true;
  device.status.reason.clear();
  device.status.final_fault.reset();
  device.probing_since.reset();
  dispatch();
}

void Dispatcher::report_failed_recovery(const Error& fault) {
  const std::lock_guard lock(mutex_);
  if (is_any_device_up()) return;
  for (const auto& request : std::exchange(queue_, {})) {
    request->retries.spend() ? queue_.push_back(request) : close(*request, fault);
  }
}

void Dispatcher::dispatch() {
  const auto has_free_row = [](const Device& device) {
    return device.takes_work() && device.status.running < device.rows.size();
  };
  for (auto next = queue_.begin();
       next != queue_.end() && std::ranges::any_of(devices_, has_free_row);) {
    next = place(*next) ? queue_.erase(next) : next + 1;
  }
}

bool Dispatcher::place(const std::shared_ptr<EngineRequest>& request) {
  std::vector<FreeRow> free_rows;
  std::vector<std::pair<Device*, std::uint32_t>> places;
  const auto gather = [&](bool shunned) {
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      Device& device = devices_[index];
      if (!device.takes_work() || shuns(*request, index) != shunned) continue;
      for (std::uint32_t number = 0; number < device.rows.size(); ++number) {
        const Row& row = device.rows[number];
        if (row.request) continue;
        free_rows.push_back(
            {row.memory.cached, device.can_rewind, device.status.running, row.memory.last_used,
             row.memory.holder_for(request->completion.history(), request->forecast.get())});
        places.emplace_back(&device, number);
      }
    }
  };
  gather(false);
  if (free_rows.empty() && !(request->insists && has_other_device_for(*request))) gather(true);
  if (free_rows.empty()) return false;

  const auto choose = has_recording_ ? place_as_recorded : place_request;
  const auto [device, row] =
      places[choose(request->completion.reusable_history(), free_rows, prefill_chunk_)];
  device->arrivals.push_back({request.get(), row});
  device->rows[row].request = request;
  device->rows[row].tokens_on_arrival = request->token_count();
  device->rows[row].memory.order.reset();
  device->rows[row].memory.is_warming = false;
  ++device->status.running;
  device->has_news.notify_one();
  return true;
}

bool Dispatcher::has_other_device_for(const EngineRequest& request) const {
  for (std::size_t index = 0; index < devices_.size(); ++index) {
    if (devices_[index].status.ready && !shuns(request, index)) return true;
  }
  return false;
}

std::shared_ptr<EngineRequest> Dispatcher::free_row(Device& device, std::uint32_t index,
                                                    std::span<const Token> cached) {
  Row& row = device.rows[index];
  row.memory.cached.assign(cached.begin(), cached.end());
  row.memory.remember(row.request->forecast, row.request->completion.stats().prompt_tokens);
  row.memory.last_used = ++uses_;
  --device.status.running;
  device.status.generated_tokens += row.request->token_count() - row.tokens_on_arrival;
  return std::exchange(row.request, nullptr);
}

void Dispatcher::requeue(std::shared_ptr<EngineRequest> request) {
  request->is_cancelled() ? close(*request) : queue_.push_front(std::move(request));
}

void Dispatcher::close(EngineRequest& request, const std::optional<Error>& failure) {
  if (request.is_closed()) return;
  Completion& completion = request.completion;
  ++(failure ? totals_.failed : completion.finished() ? totals_.completed : totals_.cancelled);
  if (!failure) request.cancel();
  const GenerationStats& stats = completion.stats();
  totals_.prompt_tokens += stats.prompt_tokens;
  totals_.cached_tokens += stats.cached_tokens;
  totals_.generated_tokens += completion.history().size() - stats.prompt_tokens;
  totals_.drafted_tokens += stats.drafted_tokens;
  totals_.accepted_tokens += stats.accepted_tokens;
  request.close(failure);
}

bool Dispatcher::is_any_device_up() const {
  return std::ranges::any_of(devices_, [](const Device& device) { return device.status.ready; });
}

}  // namespace calrt
