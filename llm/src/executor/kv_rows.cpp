#include "executor/kv_rows.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {

KvRows::KvRows(std::uint32_t count) : rows_(count) {
  for (std::uint32_t index = 0; index < count; ++index) rows_[index].index = index;
}

KvRow* KvRows::find(SequenceId sequence) {
  return const_cast<KvRow*>(std::as_const(*this).find(sequence));
}

const KvRow* KvRows::find(SequenceId sequence) const {
  const auto found = std::ranges::find(rows_, std::optional(sequence), &KvRow::owner);
  return found == rows_.end() ? nullptr : &*found;
}

KvRow& KvRows::row_for(SequenceId sequence, std::span<KvRow* const> taken) {
  if (KvRow* row = find(sequence)) {
    if (!row->is_lost()) return *row;
    fail(ErrorCode::SequenceLost,
         "sequence {} lost its KV in a device failure; reset it and send its tokens again",
         sequence);
  }
  for (KvRow& row : rows_) {
    if (!row.owner && std::ranges::find(taken, &row) == taken.end()) return row;
  }
  fail(ErrorCode::NoFreeRow,
       "sequence {} needs a KV row, and other sequences hold all there are ({}); reset one of them",
       sequence, count_of(rows_.size(), "row"));
}

void KvRows::release(SequenceId sequence) noexcept {
  KvRow* row = find(sequence);
  if (row == nullptr) return;
  row->owner.reset();
  row->length = 0;
  row->was_wiped = false;
}

void KvRows::wipe() {
  for (KvRow& row : rows_) {
    row.was_wiped = row.owner.has_value();
    row.length = 0;
    row.is_used = false;
    row.last_job.reset();
  }
}

}  // namespace calrt
