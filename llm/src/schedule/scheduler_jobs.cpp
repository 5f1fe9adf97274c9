// How a Scheduler turns its tasks' tokens into jobs.
#include <algorithm>

#include "schedule/scheduler.h"

namespace calrt {

std::optional<Phase> Scheduler::choose_next_job() {
  bool has_request = false;
  bool runs_one_at_a_time = !options_.overlaps;
  for (std::uint32_t index = 0; index < rows_.size(); ++index) {
    if (options_.speculate > 0) make_draft(index);
    const Row& row = rows_[index];
    if (row.task == nullptr) continue;
    has_request |= !row.task->is_idle_work;
    // Over a link a refusal comes late, and only a job that flies alone shows whose it is.
    runs_one_at_a_time |= row.task->may_be_refused;
  }
  if (flying_ >= (runs_one_at_a_time || !has_request ? 1 : flights_.size())) return std::nullopt;

  demands_.clear();
  for (const Row& row : rows_) {
    Demand& demand = demands_.emplace_back();
    if (row.task == nullptr || row.pending().empty() || row.task->completion.is_late()) continue;
    if (row.task->is_idle_work && has_request) continue;
    demand = {tokens_wanted(row), row.last_served, row.task->is_suspect()};
    if (const PromptScorer* scorer = row.task->completion.scorer()) {
      demand.pending = scorer->job_after(row.submitted, executor_.plan()).tokens;
    }
  }
  const bool decode_in_flight = std::ranges::any_of(flights(), [&](const Flight& flight) {
    return flight.phase == Phase::Decode &&
           (!options_.overlaps_decodes ||
            std::ranges::any_of(flight.members, &Member::wants_token));
  });
  return choose_job(demands_, {executor_.plan().prefill_chunk, decode_in_flight, last_was_decode_},
                    chosen_);
}

std::uint32_t Scheduler::tokens_wanted(const Row& row) const {
  const std::size_t pending = row.pending().size();
  if (row.has_forced && row.draft.empty() && is_timing() &&
      !ledger_.prefers_prefill(std::min<std::size_t>(pending, executor_.plan().prefill_chunk),
                               decoding_tasks())) {
    return 1;
  }
  return static_cast<std::uint32_t>(pending + row.draft.size());
}

void Scheduler::make_draft(std::uint32_t index) try {
  Row& row = rows_[index];
  if (row.task == nullptr || row.has_drafted || row.task->completion.is_slow()) return;
  Completion& completion = row.task->completion;
  const std::size_t chunk = executor_.plan().prefill_chunk;
  const std::size_t pending = row.pending().size();
  if (completion.stats().sampled_tokens == 0 || pending == 0 || pending > chunk) return;
  row.has_drafted = true;
  const auto limit =
      std::min<std::size_t>({options_.speculate, completion.remaining() - 1, chunk - pending});
  if (options_.clock && !ledger_.allows(limit + 1, decoding_tasks())) return;
  row.task->drafter.draft(completion.history(), limit, row.draft);
} catch (...) {
  depart(index, Departure::Kind::Failed, std::current_exception());
}

Scheduler::Member Scheduler::member_for(std::uint32_t index, Phase phase) const {
  const Row& row = rows_[index];
  const auto pending = static_cast<std::uint32_t>(row.pending().size());
  ScoringJob job{std::min(pending, phase == Phase::Decode ? 1 : executor_.plan().prefill_chunk)};
  if (const PromptScorer* scorer = row.task->completion.scorer()) {
    job = scorer->job_after(row.submitted, executor_.plan());
  }
  return {index, row.task, job.tokens == pending && !row.task->is_idle_work, job.tokens,
          job.scores};
}

void Scheduler::start_job(Phase phase) {
  Flight& flight = flights_[flying_];
  flight.phase = phase;
  flight.started = is_timing() ? std::optional(now()) : std::nullopt;
  flight.members.clear();
  for (const std::size_t index : chosen_) {
    flight.members.push_back(member_for(static_cast<std::uint32_t>(index), phase));
  }
  try {
    if (Runtime& runtime = executor_.runtime(); runtime.capabilities().runs_ahead) {
      const Member& only = flight.members[0];
      const Completion& completion = only.task->completion;
      runtime.expect_greedy(only.wants_token && completion.runs_ahead() ? completion.remaining()
                                                                        : 0);
    }
    flight.step =
        phase == Phase::Decode ? submit_decode(flight.members) : submit_prefill(flight.members[0]);
  } catch (...) {
    return handle_fault(flight);
  }
  ++flying_;
  ++jobs_started_;
  last_was_decode_ = phase == Phase::Decode;
  for (const Member& member : flight.members) {
    Row& row = rows_[member.row];
    row.lease.renew();
    row.submitted += member.tokens;
    row.last_served = jobs_started_;
  }
}

bool Scheduler::follows_ahead(const Member& member) const {
  return member.task != nullptr && executor_.runtime().capabilities().runs_ahead &&
         member.task->completion.runs_ahead() &&
         member.task->completion.stats().sampled_tokens > 0 && rows_[member.row].submitted > 0;
}

Step Scheduler::submit_prefill(const Member& member) {
  Row& row = rows_[member.row];
  const auto chunk = row.pending().first(member.tokens);
  job_tokens_.assign(chunk.begin(), chunk.end());
  job_tokens_.insert(job_tokens_.end(), row.draft.begin(), row.draft.end());
  const auto results = static_cast<std::uint32_t>(member.wants_token ? 1 + row.draft.size() : 0);
  return executor_.begin_prefill(row.lease.acquire(), job_tokens_, member.scores + results,
                                 member.task->completion.temperature());
}

Step Scheduler::submit_decode(std::span<const Member> members) {
  if (Row& row = rows_[members[0].row]; follows_ahead(members[0])) {
    return row.lease.follow_ahead(row.pending().front());
  }
  batch_.clear();
  for (const Member& member : members) {
    Row& row = rows_[member.row];
    batch_.push_back({row.lease.acquire(), row.pending().front(),
                      member.task->completion.temperature(),
                      member.wants_token || member.scores > 0});
  }
  return executor_.begin_decode(batch_);
}

}  // namespace calrt
