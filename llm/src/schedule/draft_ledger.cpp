#include "schedule/draft_ledger.h"

#include <algorithm>

namespace calrt {
namespace {

/// The first job on a graph is often slow, so nothing is judged by it alone.
constexpr std::size_t kDraftsBeforeJudging = 2;
/// Below this, a job's time says more about the host than about the device.
constexpr std::chrono::milliseconds kShortestTimedJob{1};
constexpr int kDecodeJobsPerAllowance = 20;
/// In jobs with a draft. A good past must not pay for a long run of bad drafts.
constexpr int kLargestBalance = 4;
/// A prefill job for forced tokens is timed again after this many decode jobs without one.
constexpr std::size_t kDecodeJobsPerRetiming = 1000;

}  // namespace

DraftLedger::Duration DraftLedger::JobTime::get() const {
  if (count_ == 0) return {};
  return *std::min_element(recent_.begin(), recent_.begin() + std::min(count_, recent_.size()));
}

bool DraftLedger::allows(std::size_t tokens, std::size_t batch) const {
  if (decode_.count() == 0) return false;
  if (draft_.count() < kDraftsBeforeJudging || draft_.get() < kShortestTimedJob) return true;
  // A draft that cannot pay is still tried, to time it again, once the balance covers all of it.
  return balance_ >= (gain_of(tokens, batch).count() > 0 ? Duration{} : draft_.get());
}

void DraftLedger::record_decode(Duration time) {
  decode_.add(time);
  deposit(decode_.get() / kDecodeJobsPerAllowance);
}

void DraftLedger::record_draft(Duration time, Duration reading, std::size_t tokens,
                               std::size_t batch) {
  draft_.add(time);
  if (draft_.count() >= kDraftsBeforeJudging) deposit(gain_of(tokens, batch) - reading);
}

bool DraftLedger::prefers_prefill(std::size_t tokens, std::size_t batch) const {
  if (decode_.count() == 0 || forced_.count() < kDraftsBeforeJudging) return true;
  if (decode_.count() - decodes_at_forced_ >= kDecodeJobsPerRetiming) return true;
  return forced_.get() < kShortestTimedJob ||
         forced_.get() * static_cast<Duration::rep>(batch) <
             decode_.get() * static_cast<Duration::rep>(tokens);
}

void DraftLedger::record_forced(Duration time) {
  forced_.add(time);
  decodes_at_forced_ = decode_.count();
}

DraftLedger::Duration DraftLedger::gain_of(std::size_t tokens, std::size_t batch) const {
  return decode_.get() * static_cast<Duration::rep>(tokens) / static_cast<Duration::rep>(batch) -
         draft_.get();
}

void DraftLedger::deposit(Duration amount) {
  balance_ = std::min(balance_ + amount, kLargestBalance * draft_.get());
}

}  // namespace calrt
