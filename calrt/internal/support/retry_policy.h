#pragma once

#include <cstdint>

#include "calrt/error.h"
#include "support/log.h"

namespace calrt {

/// Whether the same work may succeed after a recovery. A refusal would only come again.
constexpr bool is_worth_retrying(ErrorCode code) {
  return is_device_error(code) && code != ErrorCode::DeviceRefused;
}

inline void log_retry(const Error& error, std::uint32_t retry, std::uint32_t limit) {
  log_warning("recovering from a device fault (retry {} of {}): {}", retry, limit, error.what());
}

}  // namespace calrt
