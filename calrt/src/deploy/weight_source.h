#pragma once

#include <functional>
#include <span>
#include <vector>

#include "calrt/calbin.h"
#include "calrt/parameter_mode.h"
#include "memory/buffer_pool.h"

namespace calrt {

/// DeviceTimeout if the thread's WaitWatch has given up.
void check_still_wanted();

/// Reads a package's weights in one of the parameter modes.
class WeightSource {
 public:
  /// Takes some bytes of a piece, from `offset` within it. They are valid during the call.
  using Sink = std::function<void(const WeightPiece& piece, std::uint64_t offset,
                                  std::span<const std::byte> bytes)>;

  /// `package` must outlive the object.
  WeightSource(const Calbin& package, ParameterMode mode) : package_(package), mode_(mode) {}

  /// Passes every piece to `sink`, in order and in small parts. Between them it is a DeviceTimeout
  /// if the thread's WaitWatch has given up.
  void read(const Sink& sink);

 private:
  void preload();

  const Calbin& package_;
  ParameterMode mode_;
  std::vector<BufferPool::Buffer> preloaded_;
};

}  // namespace calrt
