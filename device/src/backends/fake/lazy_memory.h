#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/fake/logits_snapshot.h"
#include "backends/simulated/device_memory.h"

namespace calrt {

/// Device memory in which some ranges are computed when they are read. All ranges are reserved.
class LazyMemory {
 public:
  explicit LazyMemory(DeviceMemory& memory) : memory_(memory) {}

  /// From now on `range` shows `snapshot`, which must last until it is written over or forgotten.
  void show(std::uint32_t chip, AddressRange range, const LogitsSnapshot& snapshot);

  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride);
  void write(DeviceAddress to, std::span<const std::byte> bytes);

  /// A tensor's bytes in place, with their present values.
  std::span<const std::byte> readable(std::uint32_t chip, AddressRange range);

  /// A tensor's bytes in place, for a caller that writes every one of them.
  std::span<std::byte> writable(std::uint32_t chip, AddressRange range);

  void forget() { parts_.clear(); }

 private:
  /// What is left of a snapshot's range. Graphs may share addresses, so one can overwrite a part.
  struct Part {
    std::uint32_t chip = 0;
    AddressRange range;
    const LogitsSnapshot* snapshot = nullptr;
    std::uint64_t origin = 0;  ///< The address of the snapshot's first byte.
  };

  void read_run(DeviceAddress from, std::span<std::byte> bytes);
  /// Writes the computed parts of a range over `bytes`.
  void render_over(DeviceAddress from, std::span<std::byte> bytes) const;
  void cut_out(std::uint32_t chip, AddressRange range);

  DeviceMemory& memory_;
  std::vector<Part> parts_;  ///< No two overlap.
};

}  // namespace calrt
