#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <mutex>

#include "serve/http/http_limits.h"

namespace calrt::tools {

/// Parsed and tokenized, a body takes tens of times its size, so large ones take turns. Each waits
/// only for those within a factor of four of its size, which keeps it from waiting for much larger
/// ones, and those at work within a few times the largest.
class BodyTurns {
 public:
  /// For a body of more than kSmallBodyBytes.
  std::mutex& turn_of(std::size_t bytes) {
    return turns_.at((std::bit_width((bytes - 1) / kSmallBodyBytes) - 1) / 2);
  }

 private:
  std::array<std::mutex, std::bit_width(kMaxBodyBytes / kSmallBodyBytes) / 2> turns_;
};

}  // namespace calrt::tools
