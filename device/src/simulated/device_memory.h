#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "calrt/description.h"
#include "simulated/range_set.h"

namespace calrt {

inline constexpr std::uint64_t kMaxReservedBytes = 1ULL << 40;  // On one chiplet.
inline constexpr std::size_t kMaxReservations = 256;
inline constexpr std::size_t kMaxWeightRanges = 1U << 20;  // Counted once for each chiplet.

/// From the first byte that a read selects to its last; the maximum where that overflows.
std::uint64_t extent_of(std::uint64_t size, Stride stride);

/// The memory of a package's chiplets. It starts as zeros, and a page costs nothing until it is
/// written. A byte's host address is congruent to its device address modulo 4,096.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  /// DeviceRefused if the description contradicts itself or is beyond the limits above.
  explicit DeviceMemory(const PackageDescription& package);

  /// DeviceRefused, naming `what`, unless the range is reserved on a chiplet of the package.
  void check_reserved(std::string_view what, std::uint32_t chip, AddressRange range) const;

  /// Reserved bytes, in place. The span lasts as long as the memory.
  std::span<std::byte> bytes(std::uint32_t chip, AddressRange range);

  /// The same for bytes that the package declares as weights; DeviceRefused for any others.
  std::span<const std::byte> weights(std::uint32_t chip, AddressRange range);

  /// Where a chiplet of the package has weights.
  const RangeSet& weight_ranges(std::uint32_t chip) const { return chips_[chip].weights; }

  /// Notes that the host has written a reserved range.
  void mark_written(std::uint32_t chip, AddressRange range);

  void mark_deployed() { deployed_ = true; }

  /// DeviceRefused, naming the first gap, unless every byte of the weights has been written.
  void check_deployed();

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* base) const;
  };
  using Mapping = std::unique_ptr<std::byte, Unmap>;

  struct Chip {
    std::vector<Mapping> mappings;  ///< One for each region.
    RangeSet weights;
    RangeSet deployed;
  };

  void reserve(const PackageDescription& package);
  void declare_weights(const PackageDescription& package);
  std::optional<std::size_t> region_of(AddressRange range) const;

  ChipMask mask_;
  std::vector<AddressRange> regions_;  ///< The reservations, merged, in rising order.
  std::vector<Chip> chips_;
  bool deployed_ = false;
};

}  // namespace calrt
