#include "memory/footprint.h"

#include <algorithm>

#include "memory/range_set.h"

namespace calrt {
namespace {

std::vector<AddressRange> merged_ranges_of(const Submodel& submodel, Slot slot) {
  RangeSet used;
  for (const Tensor& tensor : submodel.inputs) used.add(tensor.range(slot));
  for (const Tensor& tensor : submodel.outputs) used.add(tensor.range(slot));
  return used.ranges();
}

}  // namespace

Footprint::Footprint(const Submodel& submodel, Slot slot)
    : chip_(submodel.tensor_chip()), ranges_(merged_ranges_of(submodel, slot)) {}

bool Footprint::overlaps(std::uint32_t chip, const AddressRange& range) const {
  if (chip != chip_) return false;
  const auto end_of = [](const AddressRange& own) { return own.address + own.size; };
  const auto first = std::ranges::upper_bound(ranges_, range.address, {}, end_of);
  return first != ranges_.end() && first->overlaps(range);
}

bool Footprint::overlaps(const Footprint& other) const {
  return std::ranges::any_of(
      other.ranges_, [&](const AddressRange& range) { return overlaps(other.chip_, range); });
}

}  // namespace calrt
