#include "link/weight_ledger.h"

#include <algorithm>
#include <limits>

#include "support/checked.h"

namespace calrt {
namespace {

// Bounds what a client can make the server remember. Beyond it, weights are deployed every time.
constexpr std::size_t kMaxLedgerRanges = 1U << 20;

std::uint64_t end_of(std::uint64_t address, std::uint64_t size) {
  return checked_add(address, size).value_or(std::numeric_limits<std::uint64_t>::max());
}

}  // namespace

WeightLedger::WeightLedger(const PackageDescription& package, bool in_place) {
  for (const WeightRange& weights : package.weights) {
    if (weights.range.size == 0) continue;
    for (const std::uint32_t chip : chips_of(weights.chips)) {
      if (weights_.size() == kMaxLedgerRanges) return;
      add_weights(chip, weights.range.address, end_of(weights.range.address, weights.range.size));
    }
  }
  if (!in_place) missing_ = weights_;
  spoiled_ = false;
}

bool WeightLedger::holds_weights(DeviceAddress at, std::uint64_t size) const {
  const auto next = weights_.upper_bound({at.chip, at.address});
  return size > 0 && next != weights_.end() && next->first.first == at.chip &&
         next->second < end_of(at.address, size);
}

bool WeightLedger::record(DeviceAddress to, std::uint64_t size) {
  if (!holds_weights(to, size)) return false;
  const std::uint64_t end = end_of(to.address, size);
  for (auto next = weights_.upper_bound({to.chip, to.address});
       !spoiled_ && next != weights_.end() && next->first.first == to.chip && next->second < end;
       ++next) {
    strike_off(to.chip, std::max(to.address, next->second), std::min(end, next->first.second));
  }
  return true;
}

void WeightLedger::add_weights(std::uint32_t chip, std::uint64_t first, std::uint64_t end) {
  auto next = weights_.lower_bound({chip, first});
  while (next != weights_.end() && next->first.first == chip && next->second <= end) {
    first = std::min(first, next->second);
    end = std::max(end, next->first.second);
    next = weights_.erase(next);
  }
  weights_.emplace(Place(chip, end), first);
}

void WeightLedger::strike_off(std::uint32_t chip, std::uint64_t first, std::uint64_t end) {
  const auto gap = missing_.lower_bound({chip, end});
  if (gap == missing_.end() || gap->first.first != chip || gap->second > first ||
      missing_.size() > kMaxLedgerRanges) {
    return spoil();
  }
  if (gap->second < first) missing_.emplace(Place(chip, first), gap->second);
  if (end < gap->first.second) {
    gap->second = end;
  } else {
    missing_.erase(gap);
  }
}

}  // namespace calrt
