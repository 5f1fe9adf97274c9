#pragma once

#include <cstdint>

namespace calrt {

/// Output `index` of SplitMix64, as a number in [0, 1). The standard library's distributions differ
/// between implementations, and a seed has to mean the same everywhere.
constexpr double uniform_draw(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

}  // namespace calrt
