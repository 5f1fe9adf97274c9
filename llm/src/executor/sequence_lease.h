#pragma once

#include "calrt/llm/executor.h"

namespace calrt {

struct KvRow;

/// A sequence that one user of an Executor keeps from call to call. The lease ends when anyone else
/// changes the sequence or takes its row, so its holder never goes on from another's KV, and never
/// resets a sequence that has become another's.
class SequenceLease {
 public:
  /// It has the name `preferred` whenever nobody else does. `executor` must outlive the object.
  SequenceLease(Executor& executor, SequenceId preferred)
      : executor_(executor), preferred_(preferred) {}
  SequenceLease(const SequenceLease&) = delete;
  SequenceLease& operator=(const SequenceLease&) = delete;
  ~SequenceLease() { release(); }

  /// Whether the sequence no longer holds what it did at the last renew().
  bool is_broken() const;

  /// The sequence to submit to. For a new one it makes room, at the cost of another lease or of the
  /// sequence with the preferred name.
  SequenceId acquire();
  /// Follows each of the holder's own jobs.
  void renew();

  /// Starts a decode job on a device that `runs_ahead`, which takes it past the prefill chunk.
  Step follow_ahead(Token token);

  void rewind(std::uint32_t length);
  void release() noexcept;

 private:
  Executor& executor_;
  SequenceId preferred_;
  SequenceId sequence_ = 0;
  KvRow* row_ = nullptr;  ///< Null until the first job.
};

}  // namespace calrt
