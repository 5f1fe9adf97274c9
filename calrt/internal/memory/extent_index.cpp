#include "memory/extent_index.h"

#include <algorithm>
#include <limits>

#include "support/checked.h"

namespace calrt {
namespace {

std::uint64_t start_of(const Extent& extent) { return extent.range.address; }

std::uint64_t last_byte_of(const AddressRange& range) {
  return checked_add(range.address, range.size - 1)
      .value_or(std::numeric_limits<std::uint64_t>::max());
}

}  // namespace

ExtentIndex::ExtentIndex(std::vector<Extent> extents) : extents_(std::move(extents)) {
  std::erase_if(extents_, [](const Extent& extent) { return extent.range.size == 0; });
  // Each chiplet's weights come from a list that is sorted already.
  if (!std::ranges::is_sorted(extents_, {}, start_of)) {
    std::ranges::stable_sort(extents_, {}, start_of);
  }
  furthest_.reserve(extents_.size());
  for (std::size_t i = 0, furthest = 0; i < extents_.size(); ++i) {
    if (last_byte_of(extents_[i].range) > last_byte_of(extents_[furthest].range)) furthest = i;
    furthest_.push_back(furthest);
  }
}

const Extent* ExtentIndex::furthest_from(std::uint64_t address) const {
  const auto count = std::ranges::upper_bound(extents_, address, {}, start_of) - extents_.begin();
  return count == 0 ? nullptr : &extents_[furthest_[count - 1]];
}

const Extent* ExtentIndex::find_container(const AddressRange& range) const {
  const Extent* extent = furthest_from(range.address);
  return extent != nullptr && extent->range.contains(range) ? extent : nullptr;
}

const Extent* ExtentIndex::find_overlap(const AddressRange& range) const {
  const Extent* extent = furthest_from(last_byte_of(range));
  return extent != nullptr && extent->range.overlaps(range) ? extent : nullptr;
}

void ExtentIndex::for_each_overlap(
    const std::function<void(const Extent&, const Extent&)>& visit) const {
  for (std::size_t i = 1; i < extents_.size(); ++i) {
    const Extent& earlier = extents_[furthest_[i - 1]];
    if (earlier.range.overlaps(extents_[i].range)) visit(earlier, extents_[i]);
  }
}

}  // namespace calrt
