#include "executor/sequence_lease.h"

#include "executor/executor_state.h"

namespace calrt {

bool SequenceLease::is_broken() const {
  return row_ != nullptr && (row_->lease != this || row_->is_lost() || !executor_.ready());
}

SequenceId SequenceLease::acquire() {
  if (row_ != nullptr) return sequence_;
  KvRows& rows = executor_.state_->rows();
  sequence_ = rows.knows(preferred_) ? rows.new_sequence() : preferred_;
  rows.make_room(preferred_);
  return sequence_;
}

void SequenceLease::renew() {
  if (row_ == nullptr) row_ = executor_.state_->rows().find(sequence_);
  row_->lease = this;
}

Step SequenceLease::follow_ahead(Token token) {
  return executor_.state_->follow_ahead(sequence_, token);
}

void SequenceLease::rewind(std::uint32_t length) {
  if (row_ == nullptr) return;
  executor_.rewind(sequence_, length);
  renew();
}

void SequenceLease::release() noexcept {
  if (row_ != nullptr && row_->lease == this) executor_.reset_sequence(sequence_);
  row_ = nullptr;
}

}  // namespace calrt
