#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "calrt/address.h"

namespace calrt {

/// A set of addresses, kept as ranges that neither overlap nor touch. None may pass 2^64 - 1.
class RangeSet {
 public:
  void add(AddressRange range);
  /// The lowest part of `range` that is in the set, or that is not.
  std::optional<AddressRange> first_inside(AddressRange range) const;
  std::optional<AddressRange> first_outside(AddressRange range) const;
  std::vector<AddressRange> ranges() const;

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;  ///< By start.
};

}  // namespace calrt
