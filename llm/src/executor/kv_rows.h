#pragma once

#include <optional>
#include <span>
#include <vector>

#include "calrt/llm/executor.h"

namespace calrt {

struct KvRow {
  std::uint32_t index = 0;
  std::optional<SequenceId> owner;
  std::uint32_t length = 0;  ///< The tokens submitted.
  bool was_wiped = false;    ///< By a reset of the device.
  /// Whether the device may hold tokens in it. They are cleared before a job that starts at 0.
  bool is_used = false;
  std::optional<Job> last_job;
  /// The history, kept only for a device that keeps no KV.
  std::vector<Token> tokens;
  std::vector<std::uint32_t> positions;

  bool is_lost() const { return was_wiped || (length > 0 && last_job->has_failed()); }
};

/// Which sequence owns which KV row.
class KvRows {
 public:
  explicit KvRows(std::uint32_t count);

  std::span<const KvRow> all() const { return rows_; }

  /// Null if the sequence has no row.
  KvRow* find(SequenceId sequence);
  const KvRow* find(SequenceId sequence) const;

  /// The sequence's row, or else the first free one that is not among `taken`, without claiming it.
  /// Throws SequenceLost or NoFreeRow.
  KvRow& row_for(SequenceId sequence, std::span<KvRow* const> taken = {});

  void release(SequenceId sequence) noexcept;

  /// The device was reset.
  void wipe();

 private:
  std::vector<KvRow> rows_;
};

}  // namespace calrt
