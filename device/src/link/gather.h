#pragma once

#include <vector>

#include "calls/calls.h"
#include "calrt/device_io.h"

namespace calrt {

/// Carries out a read of any size and stride in bounded pieces, also on a device that has no
/// strided read of its own.
class Gatherer {
 public:
  explicit Gatherer(DeviceIo& device) : device_(device) {}

  /// The bytes of `call` that follow the first `done`: a frame's worth at most, and some unless
  /// none are left. Valid until the next call.
  std::span<const std::byte> next(const ReadCall& call, std::uint64_t done);

 private:
  void pick_runs(DeviceAddress from, std::span<std::byte> bytes, Stride stride);

  DeviceIo& device_;
  std::vector<std::byte> piece_;
  std::vector<std::byte> span_;
};

}  // namespace calrt
