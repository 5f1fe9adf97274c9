#include "engine/device_worker.h"

#include <algorithm>
#include <utility>

#include "support/log.h"

namespace calrt {
namespace {

/// Between failed recoveries. The longest bounds how long a request waits for a dead device.
constexpr std::chrono::milliseconds kShortestRecoveryPause{50};
constexpr std::chrono::milliseconds kLongestRecoveryPause{1000};

}  // namespace

DeviceWorker::DeviceWorker(Executor executor, Dispatcher& dispatcher, const EngineOptions& options)
    : executor_(std::move(executor)),
      dispatcher_(dispatcher),
      index_(dispatcher.add_device(executor_)),
      max_flights_(executor_.plan().jobs_can_overlap && options.executor.runtime.overlap ? 2 : 1),
      // A device that keeps weights for its users lives in another process.
      probe_interval_(executor_.runtime().capabilities().keeps_weights
                          ? options.probe_interval
                          : std::chrono::milliseconds{}),
      // One fault is usually the device's, and is no reason to slow a replay down.
      faults_of_a_suspect_(std::clamp(options.retries, 1U, 2U)),
      rows_(executor_.kv_rows()) {}

void DeviceWorker::run() {
  while (take_arrivals()) {
    try {
      is_down_ ? recover() : work();
    } catch (const Error& error) {
      handle_fault(error);
    } catch (const std::exception& error) {
      handle_fault(Error(ErrorCode::Internal, error.what()));
    }
  }
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row]) finish_request(row);
  }
  try {
    if (!flights_.empty()) flights_.back().step.wait();
  } catch (const Error& error) {
    log_warning("a job failed while the engine stopped: {}", error.what());
  }
}

bool DeviceWorker::take_arrivals() {
  const RuntimeStats& stats = executor_.runtime().stats();
  const bool goes_on = dispatcher_.exchange(index_, stats, arrivals_);
  for (Assignment& arrival : arrivals_) {
    // A fault may have cost the row its cache since the dispatcher last heard of it.
    const std::uint32_t row = arrival.row;
    const std::uint32_t kept = executor_.length(row) >= arrival.kept ? arrival.kept : 0;
    if (executor_.is_lost(row)) executor_.reset_sequence(row);
    executor_.rewind(row, kept);
    GenerationStats& request_stats = arrival.request->completion.stats();
    if (request_stats.sampled_tokens == 0) request_stats.cached_tokens = kept;
    rows_[row] = Running{std::move(arrival), kept, 0, stats.device_time()};
  }
  return goes_on;
}

void DeviceWorker::work() {
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row] && rows_[row]->request().is_cancelled()) finish_request(row);
  }
  while (flights_.size() < max_flights_ && start_job()) {
  }
  flights_.empty() ? idle() : finish_job();
}

void DeviceWorker::idle() {
  if (!dispatcher_.wait(index_, probe_interval_)) executor_.runtime().probe();
}

bool DeviceWorker::start_job() {
  demands_.clear();
  for (const auto& running : rows_) {
    demands_.push_back(
        running
            ? Demand{static_cast<std::uint32_t>(running->pending().size()), running->last_served,
                     running->request().faults_since_last_token >= faults_of_a_suspect_}
            : Demand{});
  }
  const bool decode_in_flight =
      std::ranges::find(flights_, Phase::Decode, &Flight::phase) != flights_.end();
  const auto phase = choose_job(
      demands_, {executor_.plan().prefill_chunk, decode_in_flight, last_was_decode_}, chosen_);
  if (!phase) return false;

  std::vector<Flight::Member> members;
  last_was_decode_ = phase == Phase::Decode;
  Step step = last_was_decode_ ? start_decode(members)
                               : start_prefill(static_cast<std::uint32_t>(chosen_[0]), members);
  flights_.push_back({std::move(step), *phase, std::move(members)});
  return true;
}

Step DeviceWorker::start_prefill(std::uint32_t row, std::vector<Flight::Member>& members) {
  Running& running = *rows_[row];
  const auto pending = running.pending();
  const auto count =
      std::min(static_cast<std::uint32_t>(pending.size()), executor_.plan().prefill_chunk);
  const bool is_last = count == pending.size();
  Step step = executor_.begin_prefill(row, pending.first(count), is_last ? 1 : 0,
                                      running.request().completion.temperature());
  running.submitted += count;
  running.last_served = ++jobs_started_;
  members.push_back({row, is_last});
  return step;
}

Step DeviceWorker::start_decode(std::vector<Flight::Member>& members) {
  batch_.clear();
  for (const std::size_t row : chosen_) {
    const Running& running = *rows_[row];
    batch_.push_back({row, running.pending().front(), running.request().completion.temperature()});
  }
  Step step = executor_.begin_decode(batch_);
  ++jobs_started_;
  for (const std::size_t row : chosen_) {
    ++rows_[row]->submitted;
    rows_[row]->last_served = jobs_started_;
    members.push_back({static_cast<std::uint32_t>(row), rows_[row]->pending().empty()});
  }
  return step;
}

void DeviceWorker::finish_job() {
  const Flight& flight = flights_.front();
  flight.step.wait();
  faults_since_last_job_ = 0;
  for (std::size_t result = 0; result < flight.members.size(); ++result) {
    const Flight::Member member = flight.members[result];
    if (member.row && member.wants_token) take_token(*member.row, flight.step, result);
  }
  flights_.pop_front();
}

void DeviceWorker::take_token(std::uint32_t row, const Step& step, std::size_t result) {
  EngineRequest& request = rows_[row]->request();
  Completion& completion = request.completion;
  try {
    completion.fetch(step, result);
    const auto begin = Trace::Clock::now();
    request.publish(completion.advance(step, result));
    executor_.runtime().trace_host("sample", begin);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidLogits) throw;
    return finish_request(row, error);
  }
  request.faults_since_last_token = 0;
  if (completion.stats().sampled_tokens > 1) ++completion.stats().decode_jobs;
  if (completion.finished()) finish_request(row);
}

DeviceWorker::Running DeviceWorker::release(std::uint32_t row) {
  Running running = *std::exchange(rows_[row], std::nullopt);
  running.request().completion.stats().device_time +=
      executor_.runtime().stats().device_time() - running.device_time_before;
  for (Flight& flight : flights_) {
    for (Flight::Member& member : flight.members) {
      if (member.row == row) member.row.reset();
    }
  }
  return running;
}

void DeviceWorker::finish_request(std::uint32_t row, const std::optional<Error>& failure) {
  const Running running = release(row);
  // Whatever made the logits useless may be in the KV too.
  if (failure) executor_.reset_sequence(row);
  dispatcher_.finish(index_, running.assignment, failure ? 0 : running.submitted, failure);
}

void DeviceWorker::handle_fault(const Error& fault) {
  log_warning("recovering from a device fault: {}", fault.what());
  // One failed job needs only its rows emptied, which spares deploying the weights again.
  is_down_ =
      !executor_.ready() || fault.code() != ErrorCode::DeviceFailed || ++faults_since_last_job_ > 1;
  if (is_down_) {
    dispatcher_.mark_down(index_, fault);
    take_arrivals();
  }

  // Only the oldest job is to blame. Those behind it replay for free, so that a request which
  // always fails cannot use up the retries of others.
  std::vector<bool> is_blamed(rows_.size(), flights_.empty());
  if (!flights_.empty()) {
    for (const Flight::Member& member : flights_.front().members) {
      if (member.row) is_blamed[*member.row] = true;
    }
  }
  flights_.clear();
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    if (!is_down_ && !executor_.is_lost(row) && !is_blamed[row]) continue;
    executor_.reset_sequence(row);
    if (rows_[row]) dispatcher_.replay(index_, release(row).assignment, fault, is_blamed[row]);
  }
}

void DeviceWorker::recover() {
  try {
    executor_.recover();
  } catch (const Error& error) {
    if (recovery_pause_.count() == 0) log_warning("the device stays down: {}", error.what());
    dispatcher_.report_failed_recovery(index_, error);
    recovery_pause_ =
        std::clamp(recovery_pause_ * 2, kShortestRecoveryPause, kLongestRecoveryPause);
    dispatcher_.wait(index_, recovery_pause_);
    return;
  }
  log_info("the device has recovered");
  is_down_ = false;
  recovery_pause_ = {};
  faults_since_last_job_ = 0;
  dispatcher_.exchange(index_, executor_.runtime().stats(), arrivals_);
  dispatcher_.mark_up(index_);
}

}  // namespace calrt
