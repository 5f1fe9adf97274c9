#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "calrt/description.h"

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
  bool complete() const { return !spoiled_ && missing_.empty(); }

 private:
  using Place = std::pair<std::uint32_t, std::uint64_t>;  ///< A chiplet and an address.
  /// Disjoint ranges, each from its end to its first address.
  using Ranges = std::map<Place, std::uint64_t>;

  void add_weights(std::uint32_t chip, std::uint64_t first, std::uint64_t end);
  void strike_off(std::uint32_t chip, std::uint64_t first, std::uint64_t end);

  Ranges weights_;
  Ranges missing_;
  bool spoiled_ = true;
};

}  // namespace calrt
