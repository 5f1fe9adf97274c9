#pragma once

#include <cstddef>
#include <cstdint>

#include "calrt/device/fake.h"

namespace calrt {

inline constexpr std::uint32_t kHashBasis = 2166136261U;

constexpr std::uint32_t hash_in(std::uint32_t hash, std::uint32_t value) {
  return (hash ^ value) * 16777619U;
}

/// What the fake computes for a graph that is no language model: a hash of the inputs, drawn out
/// over the outputs. That takes milliseconds for an image, so it is done in short steps, which fit
/// into the time that the fake would spend asleep.
class ByteFormula {
 public:
  /// Does some microseconds of the work, and returns whether any is left.
  bool step(const FakeJob& tensors);

 private:
  std::uint32_t state_ = kHashBasis;
  std::size_t tensor_ = 0;  ///< Among the inputs and then the outputs.
  std::size_t offset_ = 0;
};

}  // namespace calrt
