#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace calrt {

/// A memmove that takes an empty span. GCC 12's std::ranges::copy would go a byte at a time.
inline void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  std::copy(from.begin(), from.end(), to);
}

}  // namespace calrt
