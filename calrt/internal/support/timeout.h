#pragma once

#include <algorithm>
#include <chrono>

namespace calrt {

/// Just under 2^31 ms, which every clock and system call can take.
inline constexpr std::chrono::milliseconds kLongestTimeout = std::chrono::days(24);

/// Callers write milliseconds::max() for "never", which overflows when it is added to a clock.
constexpr std::chrono::milliseconds bounded_timeout(std::chrono::milliseconds timeout) {
  return std::clamp(timeout, std::chrono::milliseconds::zero(), kLongestTimeout);
}

}  // namespace calrt
