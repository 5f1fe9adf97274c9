// Whom a Scheduler blames for a failure, and what it lets go of.
#include <algorithm>

#include "schedule/scheduler.h"
#include "support/log.h"

namespace calrt {

void Scheduler::sweep() {
  const bool is_down = needs_recovery();
  for (std::size_t index = flying_; index-- > 0;) {
    if (is_down || flights_[index].step->has_failed()) drop_flight(index);
  }
  for (std::uint32_t index = 0; index < rows_.size(); ++index) {
    Row& row = rows_[index];
    if (is_down || row.lease.is_broken()) {
      row.task != nullptr ? depart(index, Departure::Kind::Replay) : row.forget();
    } else if (row.task != nullptr) {
      // A cancelled task still gets a token whose job is in flight, but not a late one.
      const bool has_all_in_jobs = row.pending().empty() && !row.task->completion.is_late();
      if (has_all_in_jobs ? row.task->is_idle_work && flying_ == 0 : row.task->is_cancelled()) {
        depart(index, Departure::Kind::Done);
      }
    }
  }
}

void Scheduler::handle_fault(const Flight& flight) {
  const Error fault = as_error(std::current_exception());
  if (is_worth_retrying(fault.code())) {
    last_fault_ = fault;
    health_.report_fault();
    blame_for_fault(flight);
  } else if (fault.code() == ErrorCode::ContextFull && follows_ahead(flight.members[0])) {
    last_fault_ = fault;
    end_early(flight.members[0], fault);
  } else {
    if (fault.code() == ErrorCode::DeviceRefused || !executor_.ready()) {
      last_fault_ = fault;
      health_.report_useless_job();
    }
    blame_for_refusal(flight);
  }
  if (flight.step) drop_flight(0);
  sweep();
}

// The tokens so far are right, so they are a result like that of any full context.
void Scheduler::end_early(const Member& member, const Error& reason) try {
  log_warning("the generation ends early: {}", reason.what());
  if (const Piece* last = member.task->completion.cut_short()) member.task->on_piece(*last);
  depart(member.row, Departure::Kind::Done);
} catch (...) {
  depart(member.row, Departure::Kind::Failed, std::current_exception());
}

// Only the oldest job that failed is to blame. Those behind it replay for free, so that a request
// which always fails cannot use up the retries of others.
void Scheduler::blame_for_fault(const Flight& flight) {
  const auto failed =
      std::ranges::find_if(flights(), [](const Flight& other) { return other.step->has_failed(); });
  const Flight& culprit = flight.step || failed == flights().end() ? flight : *failed;
  for (const Member& member : culprit.members) {
    if (member.task == nullptr) continue;
    if (member.task->is_cancelled()) {
      depart(member.row, Departure::Kind::Done);
    } else {
      const bool goes_on = member.task->retries.spend(executor_.runtime().capabilities());
      depart(member.row, goes_on ? Departure::Kind::Replay : Departure::Kind::Failed,
             std::current_exception());
    }
  }
}

// A refusal fails a task only if it can be nobody else's. Otherwise all who may be to blame run
// alone until their next token.
void Scheduler::blame_for_refusal(const Flight& flight) {
  const bool changed_nothing = !flight.step && executor_.ready();
  std::vector<Member> suspects = flight.members;
  for (const Flight& other : changed_nothing ? std::span<Flight>() : flights()) {
    suspects.insert(suspects.end(), other.members.begin(), other.members.end());
  }
  const bool is_one_task = std::ranges::all_of(
      suspects, [&](const Member& member) { return member.task == suspects[0].task; });
  for (const Member& suspect : suspects) {
    if (suspect.task == nullptr || is_free(suspect.row)) continue;
    if (is_one_task) {
      depart(suspect.row, Departure::Kind::Failed, std::current_exception());
    } else {
      suspect.task->may_be_refused = true;
      if (!changed_nothing) depart(suspect.row, Departure::Kind::Replay);
    }
  }
}

bool Scheduler::recover() try {
  executor_.recover();
  health_.report_recovery();
  return true;
} catch (...) {
  last_fault_ = as_error(std::current_exception());
  health_.report_fault();
  health_.distrust();
  return false;
}

bool Scheduler::run_trial() {
  const auto limits = ModelLimits::of(executor_.plan(), executor_.runtime().capabilities(), 0);
  // Two tokens in and two out, so that both graphs run.
  const std::vector<Token> prompt(limits.context_length > 2 ? 2 : 1);
  Task trial(Completion({.prompt = prompt, .max_new_tokens = 2}, limits, {}), 0);
  admit(trial, 0);
  while (step()) {
  }
  departures_.clear();
  if (!trial.completion.finished()) health_.distrust();
  return trial.completion.finished();
}

void Scheduler::probe() try { executor_.runtime().probe(); } catch (const Error& fault) {
  last_fault_ = fault;
  health_.report_fault();
  sweep();
}

}  // namespace calrt
