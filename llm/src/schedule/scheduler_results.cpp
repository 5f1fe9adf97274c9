// How a Scheduler turns a job's results into tokens.
#include <algorithm>

#include "schedule/scheduler.h"

namespace calrt {
namespace {

bool has_usable_logit(const Step& step, std::size_t result) try {
  step.logits(result).argmax();
  return true;
} catch (const Error& error) {
  return error.code() != ErrorCode::InvalidLogits;
}

}  // namespace

void Scheduler::finish_job() {
  const Flight& flight = flights_[0];
  const bool is_timed = flight.started && is_timing();
  Harvest harvest;
  try {
    flight.step->wait();
    if (is_timed) {
      const auto end = now();
      harvest.job_time = end - std::max(*flight.started, last_job_end_);
      last_job_end_ = end;
      const Member& first = flight.members[0];
      if (flight.phase == Phase::Prefill && first.task != nullptr && rows_[first.row].has_forced) {
        ledger_.record_forced(harvest.job_time);
      }
    }
    std::size_t result = 0;
    for (const Member& member : flight.members) {
      if (member.scores > 0 && member.task != nullptr) take_scores(member, result, harvest);
      result += member.scores;
      if (member.wants_token && member.task != nullptr) take_tokens(member, result, harvest);
      result += member.wants_token ? 1 : 0;
    }
  } catch (...) {
    return handle_fault(flight);
  }
  if (is_timed && harvest.tokens > 0 && flight.phase == Phase::Decode) {
    ledger_.record_decode(harvest.job_time + harvest.read_time);
  } else if (harvest.tokens == 0 && harvest.has_useless_logits) {
    last_fault_.emplace(ErrorCode::DeviceFailed, "the device gives only NaN or minus infinity");
    health_.report_useless_job();
  }
  drop_flight(0);
}

// Every token is sampled as it would be without a draft. The draft only decides whether the logits
// for the one after it are there already.
void Scheduler::take_tokens(const Member& member, std::size_t first_result, Harvest& harvest) {
  Row& row = rows_[member.row];
  Completion& completion = member.task->completion;
  GenerationStats& stats = completion.stats();
  const std::size_t batch = row.draft.empty() ? 0 : decoding_tasks();
  if (stats.sampled_tokens > 0) ++stats.decode_jobs;

  std::uint32_t accepted = 0;
  while (take_token(member, first_result + accepted, harvest) && accepted < row.draft.size() &&
         completion.history().back() == row.draft[accepted]) {
    ++accepted;
  }
  if (member.task == nullptr) return;
  if (!row.draft.empty() && !row.lease.is_broken()) {
    row.lease.rewind(row.submitted += accepted);
    member.task->drafter.report(accepted);
    ledger_.record_draft(harvest.job_time, harvest.read_time, accepted + 1, batch);
    stats.drafted_tokens += row.draft.size();
    stats.accepted_tokens += accepted;
  }
  row.draft.clear();
  row.has_drafted = false;
  row.has_forced = false;
  take_forced_tokens(member.row);
}

// They need no logits, unless those are to be shown, so no job waits for them one by one.
void Scheduler::take_forced_tokens(std::uint32_t index) try {
  Row& row = rows_[index];
  Task& task = *row.task;
  while (!task.completion.finished() && task.completion.forced_token() && !task.wants_logits() &&
         !task.completion.runs_ahead() && !task.is_cancelled()) {
    row.has_forced = true;
    if (const Piece* piece = task.completion.advance_forced()) task.on_piece(*piece);
  }
  if (task.completion.finished()) depart(index, Departure::Kind::Done);
} catch (...) {
  if (rows_[index].task == nullptr) throw;
  depart(index, Departure::Kind::Failed, std::current_exception());
}

bool Scheduler::take_late_tokens(std::chrono::nanoseconds timeout) {
  bool had_late_token = false;
  for (std::uint32_t index = 0; constrained_ > 0 && index < rows_.size(); ++index) {
    Task* task = rows_[index].task;
    if (task == nullptr || !task->completion.is_late()) continue;
    had_late_token = true;
    try {
      if (const Piece* piece = task->completion.advance_late(timeout)) task->on_piece(*piece);
    } catch (...) {
      depart(index, Departure::Kind::Failed, std::current_exception());
      continue;
    }
    take_forced_tokens(index);
  }
  return had_late_token;
}

void Scheduler::note_progress(Task& task, Harvest& harvest) {
  ++harvest.tokens;
  if (!options_.token_forgives) return;
  task.retries.restore();
  health_.report_success();
}

bool Scheduler::take_token(const Member& member, std::size_t result, Harvest& harvest) {
  const Step& step = *flights_[0].step;
  Task& task = *member.task;
  bool is_reading = true;
  try {
    // Every read comes first, so that a replay shows no logits twice.
    const auto reading = now();
    task.completion.fetch(step, result);
    const bool shows_logits = task.wants_logits() && executor_.plan().gives_logits();
    const LogitsView logits = shows_logits ? step.logits(result) : LogitsView();
    harvest.read_time += now() - reading;
    is_reading = false;

    if (shows_logits) task.on_logits(logits);
    const auto sampling = Trace::Clock::now();
    const Piece* piece = task.completion.advance(step, result);
    executor_.runtime().trace_host("sample", sampling);
    task.may_be_refused = false;
    note_progress(task, harvest);
    if (piece != nullptr) task.on_piece(*piece);
  } catch (...) {
    const bool gave_no_token =
        as_error(std::current_exception()).code() == ErrorCode::InvalidLogits;
    if (is_reading && !gave_no_token) throw;
    // A request's own biases or constraint may have left no token.
    const bool is_useless = gave_no_token && (is_reading || !has_usable_logit(step, result));
    harvest.has_useless_logits |= is_useless;
    depart(member.row, is_useless ? Departure::Kind::Useless : Departure::Kind::Failed,
           std::current_exception());
    return false;
  }
  // A callback may have used the executor or the device.
  return !task.completion.finished() && !task.completion.is_late() &&
         !rows_[member.row].lease.is_broken();
}

}  // namespace calrt
