#pragma once

#include "runtime/fault_policy.h"
#include "schedule/completion.h"
#include "schedule/drafter.h"

namespace calrt {

/// A request as a Scheduler sees it. All of it lasts from one KV row or device to the next.
class Task {
 public:
  Task(Completion work, std::uint32_t retry_limit)
      : completion(std::move(work)), retries(retry_limit) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual bool is_cancelled() noexcept { return false; }

  // An exception from these ends this task and no other.
  virtual bool wants_logits() const { return false; }
  virtual void on_logits(const LogitsView& /*logits*/) {}
  virtual void on_piece(const Piece& /*piece*/) {}

  /// Ends a task that is in no Scheduler as Cancelled.
  void cancel() {
    if (const Piece* last = completion.cancel()) on_piece(*last);
  }

  bool is_suspect() const { return may_be_refused || retries.raise_suspicion(); }

  Completion completion;
  Retries retries;
  Drafter drafter;
  /// Since its last token, a job was refused that may have been this task's or another's.
  bool may_be_refused = false;
  /// It only puts its prompt into the KV, a job at a time, while no other task is running.
  bool is_idle_work = false;
};

}  // namespace calrt
