#include "engine/device_worker.h"

#include <utility>

#include "schedule/warming.h"
#include "support/log.h"
#include "support/timeout.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

SchedulerOptions scheduler_options(const Executor& executor, const EngineOptions& options) {
  const DeviceCapabilities& device = executor.runtime().capabilities();
  return {.rows = executor.kv_rows(),
          .speculate = options.speculate,
          .overlaps = options.executor.runtime.overlap,
          // An Engine's recordings wait for each decode job before they submit the next.
          .overlaps_decodes = !device.repeatable,
          .clock = job_clock_for(device)};
}

/// Only a device that keeps weights for its users lives in another process.
bool is_behind_link(const DeviceCapabilities& device) {
  return device.keeps_weights && !device.repeatable;
}

/// Empty unless a recovery that failed like this will fail however often it is tried. Whatever is
/// behind a link may be started again.
std::optional<ErrorCode> as_final_fault(ErrorCode fault, const DeviceCapabilities& device) {
  const bool needs_person = device.forbids_retry && !is_behind_link(device);
  // The files are checked before the device is, so they would hide the fault that stopped it.
  if (fault == ErrorCode::BadPackage) return needs_person ? ErrorCode::DeviceFailed : fault;
  if (needs_person && is_device_error(fault)) return fault;
  if (fault == ErrorCode::DeviceRefused && !is_behind_link(device)) return fault;
  return std::nullopt;
}

}  // namespace

DeviceWorker::DeviceWorker(Executor executor, std::shared_ptr<Dispatcher> dispatcher,
                           const EngineOptions& options)
    : executor_(std::move(executor)),
      dispatcher_(std::move(dispatcher)),
      index_(dispatcher_->add_device(
          executor_, options.warm_ahead && can_warm(executor_.runtime().capabilities()))),
      scheduler_(executor_, scheduler_options(executor_, options)),
      warmer_(executor_, scheduler_, *dispatcher_, index_),
      probe_interval_(options.probe_interval),
      probe_timeout_(bounded_timeout(options.executor.runtime.job_timeout)) {
  if (!is_behind_link(executor_.runtime().capabilities())) probe_interval_ = {};
}

void DeviceWorker::run() {
  const WaitWatch watch([this] {
    return dispatcher_->has_run_out_of_grace() ||
           (probe_deadline_ && Dispatcher::Clock::now() >= *probe_deadline_);
  });
  for (bool goes_on = true; goes_on;) {
    try {
      goes_on = is_down_ ? rest_and_recover() : wait_and_work();
    } catch (const std::exception& error) {
      log_warning("a device's thread goes on after this: {}", error.what());
    }
  }
}

bool DeviceWorker::wait_and_work() {
  const Dispatcher::Call call = dispatcher_->wait(index_, probe_interval_);
  if (call == Dispatcher::Call::Work) work();
  if (call == Dispatcher::Call::Probe) probe();
  return call != Dispatcher::Call::Stop;
}

void DeviceWorker::work() {
  // Another Runtime on this device gets its turn when these requests are done. While it has the
  // device, requests can still come and be cancelled.
  const auto turn = executor_.runtime().hold([this] {
    exchange();
    scheduler_.sweep();
    hand_back_departures();
    return scheduler_.is_empty();
  });
  if (!turn) return;
  for (bool is_busy = true;; is_busy = scheduler_.step()) {
    exchange();
    check_after_failed_job();
    if (scheduler_.needs_recovery()) return go_down();
    hand_back_departures();
    while (warmer_.prepare_next()) {
      // A request that came meanwhile may want the row as it is.
      exchange();
      warmer_.start_prepared();
      is_busy = true;
    }
    if (!is_busy && arrivals_.empty()) return;
  }
}

void DeviceWorker::exchange() {
  if (!dispatcher_->exchange(index_, executor_.runtime().stats(), scheduler_.health(), arrivals_)) {
    warmer_.stop();
  }
  for (const Assignment& arrival : arrivals_) {
    warmer_.give_way(arrival.row);
    scheduler_.admit(*arrival.task, arrival.row);
  }
}

void DeviceWorker::hand_back_departures() {
  warmer_.report();
  // Backwards, since each replay goes to the head of the queue.
  for (std::vector<Departure>& departures = scheduler_.departures(); !departures.empty();) {
    const Departure departure = std::move(departures.back());
    departures.pop_back();
    if (departure.kind == Departure::Kind::Replay && departure.cause && !is_down_) {
      departure.task->retries.log(as_error(departure.cause));
    }
    dispatcher_->depart(index_, departure, scheduler_.cached(departure.row));
  }
}

// One failed job may stop such a device for good. A reset costs it nothing, and tells that before
// the next request has to.
void DeviceWorker::check_after_failed_job() {
  DeviceHealth& health = scheduler_.health();
  if (std::exchange(checked_faults_, health.faults()) == health.faults()) return;
  const DeviceCapabilities& device = executor_.runtime().capabilities();
  if (device.forbids_retry && device.deploys_each_job && !device.repeatable &&
      scheduler_.last_fault() && scheduler_.last_fault()->code() == ErrorCode::DeviceFailed) {
    health.distrust();
  }
}

void DeviceWorker::probe() {
  probe_deadline_ = Dispatcher::Clock::now() + probe_timeout_;
  scheduler_.probe();
  probe_deadline_.reset();
  scheduler_.needs_recovery() ? go_down() : dispatcher_->mark_up(index_);
}

std::string DeviceWorker::trouble() {
  const bool keeps_failing =
      scheduler_.health().keeps_failing() && scheduler_.health().faults() > 1;
  return fmt::format("{}{}", keeps_failing ? "it keeps failing: " : "",
                     scheduler_.last_fault()->what());
}

void DeviceWorker::go_down() {
  is_down_ = true;
  dispatcher_->mark_down(index_, trouble());
  scheduler_.step();
  hand_back_departures();
  if (!dispatcher_->has_run_out_of_grace())
    log_warning("recovering from a device fault: {}", trouble());
}

bool DeviceWorker::rest_and_recover() {
  DeviceHealth& health = scheduler_.health();
  const DeviceCapabilities& device = executor_.runtime().capabilities();
  const bool needs_trial = health.keeps_failing() && !device.repeatable && !device.forbids_retry;
  const std::chrono::milliseconds pause = health.take_rest();
  exchange();
  if (!dispatcher_->rest(index_, pause)) return false;

  const auto turn =
      executor_.runtime().hold([this] { return dispatcher_->has_run_out_of_grace(); });
  if (!turn) return false;
  const bool is_deployed = scheduler_.recover();
  is_down_ = !is_deployed || (needs_trial && !scheduler_.run_trial());
  exchange();
  if (is_down_) {
    if (!has_warned_) log_warning("the device stays down: {}", trouble());
    dispatcher_->mark_down(
        index_, trouble(),
        is_deployed ? std::nullopt : as_final_fault(scheduler_.last_fault()->code(), device));
    dispatcher_->report_failed_recovery(*scheduler_.last_fault());
  } else {
    log_info("the device has recovered");
    dispatcher_->mark_up(index_);
  }
  has_warned_ = is_down_;
  checked_faults_ = health.faults();
  return true;
}

}  // namespace calrt
