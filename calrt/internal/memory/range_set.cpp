#include "memory/range_set.h"

#include <algorithm>

#include "support/checked.h"

namespace calrt {
namespace {

std::uint64_t range_end(AddressRange range) {
  return checked_add(range.address, range.size).value_or(UINT64_MAX);
}

}  // namespace

void RangeSet::add(AddressRange range) {
  if (range_end(range) == range.address) return;
  auto next = ends_.upper_bound(range.address);
  const bool joins_previous = next != ends_.begin() && std::prev(next)->second >= range.address;
  const auto merged = joins_previous ? std::prev(next) : ends_.emplace_hint(next, range.address, 0);
  merged->second = std::max(merged->second, range_end(range));
  while (next != ends_.end() && next->first <= merged->second) {
    merged->second = std::max(merged->second, next->second);
    next = ends_.erase(next);
  }
}

std::optional<AddressRange> RangeSet::first_inside(AddressRange range) const {
  auto found = ends_.upper_bound(range.address);
  if (found != ends_.begin() && std::prev(found)->second > range.address) --found;
  if (found == ends_.end()) return std::nullopt;
  const std::uint64_t start = std::max(found->first, range.address);
  const std::uint64_t end = std::min(found->second, range_end(range));
  if (start >= end) return std::nullopt;
  return AddressRange{start, end - start};
}

std::optional<AddressRange> RangeSet::first_outside(AddressRange range) const {
  const auto next = ends_.upper_bound(range.address);
  std::uint64_t start = range.address;
  std::uint64_t end = range_end(range);
  if (next != ends_.begin()) start = std::max(start, std::prev(next)->second);
  if (next != ends_.end()) end = std::min(end, next->first);
  if (start >= end) return std::nullopt;
  return AddressRange{start, end - start};
}

AddressRange RangeSet::range_around(std::uint64_t address) const {
  const auto& [start, end] = *std::prev(ends_.upper_bound(address));
  return {start, end - start};
}

std::vector<AddressRange> RangeSet::ranges() const {
  std::vector<AddressRange> all;
  for (const auto& [start, end] : ends_) all.push_back({start, end - start});
  return all;
}

}  // namespace calrt
