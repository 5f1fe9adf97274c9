#pragma once

#include <cstdint>

namespace calrt {

/// How weights get from their files to the device.
enum class ParameterMode : std::uint8_t {
  Stream,   ///< Through one small buffer.
  Mmap,     ///< Through a moving window. A file that shrinks meanwhile ends the process (SIGBUS).
  Preload,  ///< All read first, and kept in host memory so that a recovery reads none again.
};

}  // namespace calrt
