#pragma once

#include <cstdint>
#include <map>

#include "calrt/description.h"
#include "memory/range_set.h"

namespace calrt {

/// Whether a package's weights are on a device: every byte written once, and none again.
class WeightLedger {
 public:
  /// Of no package: never complete.
  WeightLedger() = default;
  /// With nothing written yet, or if `in_place` with everything.
  WeightLedger(const PackageDescription& package, bool in_place);

  /// Notes that the bytes change. Returns whether any of them is a weight.
  bool record(DeviceAddress to, std::uint64_t size);
  bool holds_weights(DeviceAddress at, std::uint64_t size) const;

  void spoil() { spoiled_ = true; }
  bool complete() const;

 private:
  struct Chip {
    RangeSet weights;
    RangeSet written;
  };

  std::map<std::uint32_t, Chip> chips_;
  std::size_t written_ranges_ = 0;
  bool spoiled_ = true;
};

}  // namespace calrt
