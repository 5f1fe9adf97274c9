#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "calrt/address.h"

namespace calrt {

/// One chiplet's bytes, which start as zeros. Only what is written or asked for in place takes any
/// of the host's address space. No range may pass 2^64 - 1.
class SparseMemory {
 public:
  void read(std::uint64_t address, std::span<std::byte> bytes, Stride stride = {}) const;
  void write(std::uint64_t address, std::span<const std::byte> bytes);

  /// The range as one span, whose host address is congruent to its own modulo 4,096. It lasts until
  /// a range that overlaps it, and does not lie within it, is asked for. Asking again for a span
  /// that still lasts changes nothing, so threads may do that at once.
  /// A range that will be used `wholly` gets huge pages, which are quicker to fill and to stream.
  std::span<std::byte> in_place(AddressRange range, bool wholly = false);

 private:
  struct Block {
    std::uint64_t address = 0;
    std::shared_ptr<std::byte> bytes;  ///< Shares a mapping with the other parts of a split block.
  };

  static Block map_block(AddressRange range, bool wholly = false);
  /// Null unless one block holds all of the range.
  std::byte* find(AddressRange range) const;
  void read_run(std::uint64_t address, std::span<std::byte> bytes) const;
  void split_at(std::uint64_t address);

  std::map<std::uint64_t, Block> blocks_;  ///< By their ends. No two overlap.
};

/// From the first byte that a read selects to its last; the maximum where that overflows.
std::uint64_t extent_of(std::uint64_t size, Stride stride);

}  // namespace calrt
