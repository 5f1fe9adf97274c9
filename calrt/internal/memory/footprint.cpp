#include "memory/footprint.h"

#include <algorithm>
#include <limits>

#include "support/checked.h"

namespace calrt {
namespace {

std::uint64_t saturated_end(const AddressRange& range) {
  return checked_add(range.address, range.size).value_or(std::numeric_limits<std::uint64_t>::max());
}

}  // namespace

std::vector<AddressRange> merge_ranges(std::vector<AddressRange> ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::address);
  std::vector<AddressRange> merged;
  for (const AddressRange& range : ranges) {
    if (range.size == 0) continue;
    if (merged.empty() || range.address > saturated_end(merged.back())) {
      merged.push_back(range);
    } else {
      AddressRange& last = merged.back();
      last.size = std::max(saturated_end(last), saturated_end(range)) - last.address;
    }
  }
  return merged;
}

Footprint::Footprint(const Submodel& submodel, Slot slot) : chip_(submodel.tensor_chip()) {
  for (const Tensor& tensor : submodel.inputs) ranges_.push_back(tensor.range(slot));
  for (const Tensor& tensor : submodel.outputs) ranges_.push_back(tensor.range(slot));
  ranges_ = merge_ranges(std::move(ranges_));
}

bool Footprint::overlaps(std::uint32_t chip, const AddressRange& range) const {
  if (chip != chip_) return false;
  const auto first = std::ranges::upper_bound(ranges_, range.address, {}, saturated_end);
  return first != ranges_.end() && first->overlaps(range);
}

bool Footprint::overlaps(const Footprint& other) const {
  return std::ranges::any_of(
      other.ranges_, [&](const AddressRange& range) { return overlaps(other.chip_, range); });
}

}  // namespace calrt
