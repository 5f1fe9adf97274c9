#include "link/weight_ledger.h"

#include <algorithm>

namespace calrt {
namespace {

// Bounds what a client can make the server remember. Beyond it, weights are deployed every time.
constexpr std::size_t kMaxLedgerRanges = 1U << 20;

}  // namespace

WeightLedger::WeightLedger(const PackageDescription& package, bool in_place) {
  std::size_t count = 0;
  for (const WeightRange& weights : package.weights) {
    for (const std::uint32_t chip : chips_of(weights.chips)) {
      if (++count > kMaxLedgerRanges) return;
      chips_[chip].weights.add(weights.range);
      if (in_place) chips_[chip].written.add(weights.range);
    }
  }
  spoiled_ = false;
}

bool WeightLedger::holds_weights(DeviceAddress at, std::uint64_t size) const {
  const auto found = chips_.find(at.chip);
  return found != chips_.end() && found->second.weights.first_inside({at.address, size});
}

bool WeightLedger::record(DeviceAddress to, std::uint64_t size) {
  if (!holds_weights(to, size)) return false;
  Chip& chip = chips_.at(to.chip);
  AddressRange rest{to.address, size};
  if (chip.written.first_inside(rest) || written_ranges_ > kMaxLedgerRanges) spoil();
  if (spoiled_) return true;
  written_ranges_ -= chip.written.range_count();
  while (const auto part = chip.weights.first_inside(rest)) {
    chip.written.add(*part);
    const std::uint64_t passed = part->address + part->size - rest.address;
    rest = {rest.address + passed, rest.size - passed};
  }
  written_ranges_ += chip.written.range_count();
  return true;
}

bool WeightLedger::complete() const {
  return !spoiled_ && std::ranges::all_of(chips_, [](const auto& entry) {
    return entry.second.written == entry.second.weights;
  });
}

}  // namespace calrt
