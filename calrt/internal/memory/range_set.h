#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "calrt/address.h"

namespace calrt {

/// A set of addresses, kept as ranges that neither overlap nor touch. A range that would pass
/// 2^64 - 1 is taken to end there.
class RangeSet {
 public:
  void add(AddressRange range);
  /// The lowest part of `range` that is in the set, or that is not.
  std::optional<AddressRange> first_inside(AddressRange range) const;
  std::optional<AddressRange> first_outside(AddressRange range) const;
  /// The whole range that holds an address of the set.
  AddressRange range_around(std::uint64_t address) const;
  std::vector<AddressRange> ranges() const;
  std::size_t range_count() const { return ends_.size(); }

  bool operator==(const RangeSet&) const = default;

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;  ///< By start.
};

}  // namespace calrt
