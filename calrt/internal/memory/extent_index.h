#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "calrt/address.h"

namespace calrt {

/// An address range, and which of the caller's records it belongs to.
struct Extent {
  AddressRange range;
  std::size_t owner = 0;
};

/// Answers questions about many ranges, which may overlap, in logarithmic time each.
class ExtentIndex {
 public:
  explicit ExtentIndex(std::vector<Extent> extents);

  /// In address order, without the empty ones.
  const std::vector<Extent>& extents() const { return extents_; }

  /// One extent that holds all of `range`, or null.
  const Extent* find_container(const AddressRange& range) const;
  /// One extent that shares a byte with `range`, or null.
  const Extent* find_overlap(const AddressRange& range) const;
  /// Pairs each extent that starts inside earlier ones with one of them.
  void for_each_overlap(const std::function<void(const Extent&, const Extent&)>& visit) const;

 private:
  /// Of the extents that start at or before `address`, the one that ends last; or null.
  const Extent* furthest_from(std::uint64_t address) const;

  std::vector<Extent> extents_;
  std::vector<std::size_t> furthest_;  ///< [i] is the one of extents 0 to i that ends last.
};

}  // namespace calrt
