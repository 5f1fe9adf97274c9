#pragma once

#include <optional>
#include <span>
#include <vector>

#include "calrt/llm/executor.h"

namespace calrt {

class SequenceLease;

struct KvRow {
  std::uint32_t index = 0;
  std::optional<SequenceId> owner;
  std::uint32_t length = 0;  ///< The tokens submitted.
  /// Set while the last change to the sequence was that lease's.
  const SequenceLease* lease = nullptr;
  /// Whether the device may hold tokens in it. They are cleared before a job that starts at 0.
  bool is_used = false;
  std::optional<Job> last_job;
  /// The history, kept only for a device that keeps no KV.
  std::vector<Token> tokens;
  std::vector<std::uint32_t> positions;

  bool is_lost() const {
    return owner && (last_job->is_wiped() || (length > 0 && last_job->has_failed()));
  }

  /// Notes a job that adds `count` tokens.
  void extend(SequenceId sequence, std::uint32_t count, const Job& job);
};

/// Which sequence owns which KV row.
class KvRows {
 public:
  explicit KvRows(std::uint32_t count);

  std::span<const KvRow> all() const { return rows_; }

  /// Null if the sequence has no row.
  KvRow* find(SequenceId sequence);
  const KvRow* find(SequenceId sequence) const;

  /// Whether make_room() took the sequence's row, and it has not been released since.
  bool is_evicted(SequenceId sequence) const;
  bool knows(SequenceId sequence) const {
    return find(sequence) != nullptr || is_evicted(sequence);
  }
  SequenceId new_sequence();

  /// The sequence's row, or else the first free one that is not among `taken`, without claiming it.
  /// A leased row is only a cache, and is freed if there is no other. Throws SequenceLost or
  /// NoFreeRow.
  KvRow& row_for(SequenceId sequence, std::span<KvRow* const> taken = {});

  void release(SequenceId sequence) noexcept;

  /// If row_for() would find no row, frees that of `fallback`, if it has one.
  void make_room(SequenceId fallback);

 private:
  KvRow* find_spare(std::span<KvRow* const> taken);

  std::vector<KvRow> rows_;
  std::vector<SequenceId> evicted_;
  /// Far from the numbers that callers pick, and still exact in JSON.
  SequenceId next_sequence_ = SequenceId{1} << 52;
};

}  // namespace calrt
