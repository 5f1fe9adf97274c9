#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace calrt {

/// One of a device's two task slots. A tensor has an address in each.
enum class Slot : std::uint8_t { Ping, Pong };

constexpr std::string_view to_string(Slot slot) { return slot == Slot::Ping ? "ping" : "pong"; }

/// A chip mask has three 32-bit words.
inline constexpr std::uint32_t kMaxChips = 96;

/// Bit n is chiplet n.
using ChipMask = std::bitset<kMaxChips>;

/// The chiplets of a mask, in rising order.
std::vector<std::uint32_t> chips_of(const ChipMask& mask);

/// A byte of one chiplet's memory.
struct DeviceAddress {
  std::uint32_t chip = 0;
  std::uint64_t address = 0;

  bool operator==(const DeviceAddress&) const = default;
};

/// The bytes [address, address + size). The tests below hold even where that sum would overflow.
struct AddressRange {
  std::uint64_t address = 0;
  std::uint64_t size = 0;

  constexpr bool contains(const AddressRange& other) const {
    return other.address >= address && other.size <= size &&
           other.address - address <= size - other.size;
  }

  constexpr bool overlaps(const AddressRange& other) const {
    if (size == 0 || other.size == 0) return false;
    return address <= other.address ? other.address - address < size
                                    : address - other.address < other.size;
  }

  bool operator==(const AddressRange&) const = default;
};

/// Selects `run` bytes out of every `step`. The default selects every byte.
struct Stride {
  std::uint64_t run = 0;
  std::uint64_t step = 0;

  constexpr bool is_contiguous() const { return run == step; }

  bool operator==(const Stride&) const = default;
};

}  // namespace calrt
