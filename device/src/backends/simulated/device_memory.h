#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "backends/simulated/sparse_memory.h"
#include "calrt/description.h"
#include "memory/range_set.h"

namespace calrt {

inline constexpr std::uint64_t kMaxReservedBytes = 1ULL << 40;  // On one chiplet.
inline constexpr std::size_t kMaxReservations = 256;
inline constexpr std::size_t kMaxWeightRanges = 1U << 20;  // Counted once for each chiplet.

/// The memory of a package's chiplets. It starts as zeros, and costs only what is used of it.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  /// DeviceRefused if the description contradicts itself or is beyond the limits above.
  explicit DeviceMemory(const PackageDescription& package);

  /// DeviceRefused, naming `what`, unless the range is reserved on a chiplet of the package.
  void check_reserved(std::string_view what, std::uint32_t chip, AddressRange range) const;

  /// The bytes of these three must be reserved.
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride = {}) const;
  void write(DeviceAddress to, std::span<const std::byte> bytes);
  /// A tensor as one span, which lasts as SparseMemory::in_place() says.
  std::span<std::byte> bytes(std::uint32_t chip, AddressRange range);

  /// Weights as one span, which lasts as long as the memory. DeviceRefused for any other bytes.
  std::span<const std::byte> weights(std::uint32_t chip, AddressRange range);

  /// Where a chiplet of the package has weights.
  const RangeSet& weight_ranges(std::uint32_t chip) const { return chips_[chip].weights; }

  /// Notes that the host has written a reserved range.
  void mark_written(std::uint32_t chip, AddressRange range);

  void mark_deployed() { deployed_ = true; }

  /// DeviceRefused, naming the first gap, unless every byte of the weights has been written.
  void check_deployed();

 private:
  struct Chip {
    SparseMemory memory;
    RangeSet weights;
    RangeSet deployed;
  };

  void reserve(const PackageDescription& package);
  void declare_weights(const PackageDescription& package);
  void place_weights(std::uint32_t chip, AddressRange range);

  ChipMask mask_;
  std::vector<AddressRange> regions_;  ///< The reservations, merged.
  std::vector<Chip> chips_;
  bool deployed_ = false;
};

}  // namespace calrt
