#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "executor/sequence_lease.h"
#include "schedule/draft_ledger.h"
#include "schedule/job_choice.h"
#include "schedule/task.h"

namespace calrt {

struct SchedulerOptions {
  std::uint32_t rows = 1;
  SequenceId first_sequence = 0;  ///< Row r prefers the name first_sequence + r.
  std::uint32_t speculate = 0;
  /// Whether a job may start while another runs.
  bool overlaps = true;
  /// Whether that holds for two decode jobs, as in the prompt of a decode-only package.
  bool overlaps_decodes = true;
  /// Whether a token makes up for the faults before it, for its task and for the device.
  bool token_forgives = true;
  /// Times jobs. Without one, every draft is taken to pay, and forced tokens are prefilled.
  std::function<std::chrono::nanoseconds()> clock;
};

/// The clock for a Scheduler on this device: none where its calls must be repeatable.
std::function<std::chrono::nanoseconds()> job_clock_for(const DeviceCapabilities& device);

/// A task that has left its row.
struct Departure {
  enum class Kind : std::uint8_t {
    Done,    ///< It has finished, or was cancelled.
    Failed,  ///< With `cause`.
    /// The same, where the device gave no usable logit. Only another can show whose fault that is.
    Useless,
    Replay,  ///< Its KV is gone, so admit it again, here or elsewhere.
  };

  bool has_failed() const { return kind == Kind::Failed || kind == Kind::Useless; }

  Task* task = nullptr;
  std::uint32_t row = 0;
  Kind kind = Kind::Done;
  std::exception_ptr cause;  ///< Of a replay, only if it counted against the task's retries.
};

/// The one loop that turns requests into jobs and results into tokens, on one Executor. It has no
/// thread and never sleeps: its driver admits tasks, steps, collects departures and recovers. It
/// throws nothing of the device's or a task's; those failures become departures.
class Scheduler {
 public:
  /// `executor` must outlive the object.
  Scheduler(Executor& executor, SchedulerOptions options);

  /// Gives a free row to a task, which must live until it departs. It goes on from as much of the
  /// row's cache as serves it.
  void admit(Task& task, std::uint32_t row);

  /// Makes idle work depart at once. What it has prefilled stays.
  void withdraw(std::uint32_t row) { depart(row, Departure::Kind::Done); }

  /// Starts a job if one can start, and otherwise waits for the oldest and takes its tokens.
  /// With no job, it waits a moment for a late token.
  /// Returns false if there was nothing to do: no task is left, and no job is in flight.
  bool step();

  /// The first part of a step, which calls no device: lets go of all that is cancelled, has failed
  /// or has lost its KV.
  void sweep();

  /// The driver empties this.
  std::vector<Departure>& departures() { return departures_; }

  bool is_empty() const { return std::ranges::none_of(rows_, &Row::task); }
  bool is_free(std::uint32_t row) const { return rows_[row].task == nullptr; }
  /// What a row's KV holds, or will once the jobs in flight are done.
  std::span<const Token> cached(std::uint32_t row) const;

  /// If so, every task departs, and no job starts until recover() succeeds.
  bool needs_recovery() const { return !executor_.ready() || health_.keeps_failing(); }
  /// Resets the device and deploys again. Returns whether that worked.
  bool recover();
  /// Generates two tokens that nobody asked for, on a device that has no task, so that no request
  /// has to find out whether it works. If it does not, it needs recovery again.
  bool run_trial();
  /// Asks an idle device whether it is there.
  void probe();

  DeviceHealth& health() { return health_; }
  /// The latest failure that counted against the device, if there has been one.
  const std::optional<Error>& last_fault() const { return last_fault_; }

 private:
  struct Row {
    Row(Executor& executor, SequenceId sequence) : lease(executor, sequence) {}

    /// The task's tokens that no job has taken. Empty while it waits for a result.
    std::span<const Token> pending() const { return task->completion.history().subspan(submitted); }
    void forget() {
      lease.release();
      cached.clear();
    }

    SequenceLease lease;
    std::vector<Token> cached;
    Task* task = nullptr;
    std::uint32_t submitted = 0;
    /// Guesses at what follows the task's history. `has_drafted` is set once they were asked for.
    std::vector<Token> draft;
    bool has_drafted = false;
    /// Whether the pending tokens are the last that was drawn and some that were forced after it.
    bool has_forced = false;
    std::uint64_t last_served = 0;
    std::chrono::nanoseconds device_time_before{};
  };

  struct Member {
    std::uint32_t row = 0;
    Task* task = nullptr;  ///< Null once it has departed.
    bool wants_token = false;
    std::uint32_t tokens = 0;  ///< Without a draft's.
    std::uint32_t scores = 0;  ///< Its results before the one for a token.
  };

  /// A job that is in flight, or about to be.
  struct Flight {
    std::optional<Step> step;
    Phase phase = Phase::Decode;
    std::vector<Member> members;
    std::optional<std::chrono::nanoseconds> started;  ///< Empty if it is not timed.
  };

  /// What came of one job.
  struct Harvest {
    std::chrono::nanoseconds job_time{};
    std::chrono::nanoseconds read_time{};
    std::size_t tokens = 0;
    bool has_useless_logits = false;
  };

  std::span<Flight> flights() { return std::span(flights_).first(flying_); }
  void drop_flight(std::size_t index);
  /// Jobs are timed only while a choice may depend on it.
  bool is_timing() const { return options_.clock && (options_.speculate > 0 || constrained_ > 0); }
  std::chrono::nanoseconds now() const;
  /// How many tasks are past their prompt.
  std::size_t decoding_tasks() const;
  void depart(std::uint32_t row, Departure::Kind kind, std::exception_ptr cause = {});

  // Starting jobs, in scheduler_jobs.cpp.
  std::optional<Phase> choose_next_job();
  /// How many tokens the row would have its next job take.
  std::uint32_t tokens_wanted(const Row& row) const;
  void make_draft(std::uint32_t row);
  Member member_for(std::uint32_t row, Phase phase) const;
  void start_job(Phase phase);
  /// Whether the device has run ahead to the token that the member sends.
  bool follows_ahead(const Member& member) const;
  Step submit_prefill(const Member& member);
  Step submit_decode(std::span<const Member> members);

  // Taking their results, in scheduler_results.cpp.
  void finish_job();
  void take_tokens(const Member& member, std::size_t first_result, Harvest& harvest);
  /// Returns whether the task can take another.
  bool take_token(const Member& member, std::size_t result, Harvest& harvest);
  void take_forced_tokens(std::uint32_t row);
  /// Waits up to `timeout` for each token that is late. Returns whether there was one.
  bool take_late_tokens(std::chrono::nanoseconds timeout);
  void note_progress(Task& task, Harvest& harvest);

  // Scoring prompts, in scheduler_scores.cpp.
  void take_scores(const Member& member, std::size_t first_result, Harvest& harvest);

  // Faults, in scheduler_faults.cpp.
  /// Handles the exception in flight, which came of starting or finishing `flight`.
  void handle_fault(const Flight& flight);
  void end_early(const Member& member, const Error& reason);
  void blame_for_fault(const Flight& flight);
  void blame_for_refusal(const Flight& flight);

  Executor& executor_;
  const SchedulerOptions options_;
  std::deque<Row> rows_;
  std::array<Flight, 2> flights_;  ///< Oldest first. Their lists are reused from job to job.
  std::size_t flying_ = 0;
  std::uint64_t jobs_started_ = 0;
  std::size_t constrained_ = 0;  ///< Of the tasks in rows.
  bool last_was_decode_ = false;
  std::chrono::nanoseconds last_job_end_{};
  DraftLedger ledger_;
  DeviceHealth health_;
  std::optional<Error> last_fault_;
  std::vector<Departure> departures_;

  // Scratch.
  std::vector<Demand> demands_;
  std::vector<std::size_t> chosen_;
  std::vector<Token> job_tokens_;
  std::vector<DecodeToken> batch_;
};

}  // namespace calrt
