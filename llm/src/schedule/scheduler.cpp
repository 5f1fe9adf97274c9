// How tasks come and go.
#include "schedule/scheduler.h"

#include <algorithm>
#include <utility>

#include "schedule/prefix_reuse.h"

namespace calrt {

std::function<std::chrono::nanoseconds()> job_clock_for(const DeviceCapabilities& device) {
  if (device.repeatable) return {};
  return [] { return std::chrono::steady_clock::now().time_since_epoch(); };
}

Scheduler::Scheduler(Executor& executor, SchedulerOptions options)
    : executor_(executor), options_(std::move(options)) {
  for (std::uint32_t row = 0; row < options_.rows; ++row) {
    rows_.emplace_back(executor, options_.first_sequence + row);
  }
  // A step then needs no memory where it could not blame a task for the lack.
  departures_.reserve(options_.rows);
  demands_.reserve(options_.rows);
  chosen_.reserve(options_.rows);
  for (Flight& flight : flights_) flight.members.reserve(options_.rows);
}

void Scheduler::admit(Task& task, std::uint32_t index) {
  Row& row = rows_[index];
  if (row.lease.is_broken()) row.forget();
  row.submitted =
      plan_prefix_reuse(row.cached, task.completion.reusable_history(), executor_.can_rewind())
          .kept;
  try {
    row.lease.rewind(row.submitted);
  } catch (const Error&) {  // Another Runtime has just taken the device.
    row.forget();
    row.submitted = 0;
  }
  row.cached.clear();
  row.task = &task;
  row.draft.clear();
  row.has_drafted = false;
  row.has_forced = false;
  constrained_ += task.completion.is_constrained() ? 1 : 0;
  row.last_served = 0;
  row.device_time_before = executor_.runtime().stats().device_time();
  GenerationStats& stats = task.completion.stats();
  if (stats.sampled_tokens == 0) stats.cached_tokens = row.submitted;
}

std::span<const Token> Scheduler::cached(std::uint32_t index) const {
  const Row& row = rows_[index];
  return row.task != nullptr ? row.task->completion.history().first(row.submitted) : row.cached;
}

bool Scheduler::step() {
  sweep();
  take_late_tokens({});
  if (const std::optional<Phase> phase = choose_next_job()) {
    start_job(*phase);
  } else if (flying_ > 0) {
    finish_job();
  } else {
    // Briefly, since the driver may have new tasks.
    return take_late_tokens(std::chrono::milliseconds(1));
  }
  return true;
}

void Scheduler::depart(std::uint32_t index, Departure::Kind kind, std::exception_ptr cause) {
  Row& row = rows_[index];
  Task& task = *std::exchange(row.task, nullptr);
  constrained_ -= task.completion.is_constrained() ? 1 : 0;
  GenerationStats& stats = task.completion.stats();
  stats.device_time += executor_.runtime().stats().device_time() - row.device_time_before;
  for (Flight& flight : flights_) {
    for (Member& member : flight.members) {
      if (member.task == &task) member.task = nullptr;
    }
  }
  if (kind == Departure::Kind::Replay) ++stats.retries;
  departures_.push_back({&task, index, kind, std::move(cause)});
  if (kind == Departure::Kind::Done && !row.lease.is_broken()) {
    const auto kept = task.completion.history().first(row.submitted);
    row.cached.assign(kept.begin(), kept.end());
  } else {
    // Whatever made a task fail may be in its KV too.
    row.lease.release();
  }
}

void Scheduler::drop_flight(std::size_t index) {
  flights_[index].step.reset();
  if (index + 1 < flying_) std::swap(flights_[index], flights_[index + 1]);
  --flying_;
}

std::chrono::nanoseconds Scheduler::now() const {
  return is_timing() ? options_.clock() : std::chrono::nanoseconds{};
}

std::size_t Scheduler::decoding_tasks() const {
  return static_cast<std::size_t>(std::ranges::count_if(rows_, [](const Row& row) {
    return row.task != nullptr && row.task->completion.stats().sampled_tokens > 0;
  }));
}

}  // namespace calrt
