#include "executor/kv_rows.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {

void KvRow::extend(SequenceId sequence, std::uint32_t count, const Job& job) {
  owner = sequence;
  length += count;
  lease = nullptr;
  is_used = true;
  last_job = job;
}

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

bool KvRows::is_evicted(SequenceId sequence) const {
  return std::ranges::find(evicted_, sequence) != evicted_.end();
}

SequenceId KvRows::new_sequence() {
  while (knows(next_sequence_)) ++next_sequence_;
  return next_sequence_++;
}

KvRow* KvRows::find_spare(std::span<KvRow* const> taken) {
  KvRow* leased = nullptr;
  for (KvRow& row : rows_) {
    if (std::ranges::find(taken, &row) != taken.end()) continue;
    if (!row.owner) return &row;
    if (leased == nullptr && row.lease != nullptr) leased = &row;
  }
  return leased;
}

KvRow& KvRows::row_for(SequenceId sequence, std::span<KvRow* const> taken) {
  if (KvRow* row = find(sequence)) {
    if (!row->is_lost()) return *row;
    fail(ErrorCode::SequenceLost,
         "sequence {} lost its KV in a device failure, or to another Runtime; reset it and send "
         "its tokens again",
         sequence);
  }
  if (is_evicted(sequence)) {
    fail(ErrorCode::SequenceLost,
         "sequence {} lost its KV row to a Generator; reset it and send its tokens again",
         sequence);
  }
  if (KvRow* row = find_spare(taken)) {
    if (row->owner) release(*row->owner);
    return *row;
  }
  fail(ErrorCode::NoFreeRow,
       "sequence {} needs a KV row, and other sequences hold all there are ({}); reset one of them",
       sequence, count_of(rows_.size(), "row"));
}

void KvRows::release(SequenceId sequence) noexcept {
  std::erase(evicted_, sequence);
  KvRow* row = find(sequence);
  if (row == nullptr) return;
  row->owner.reset();
  row->length = 0;
  row->lease = nullptr;
}

void KvRows::make_room(SequenceId fallback) {
  if (find_spare({}) != nullptr || find(fallback) == nullptr) return;
  release(fallback);
  evicted_.push_back(fallback);
}

}  // namespace calrt
