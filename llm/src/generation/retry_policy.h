#pragma once

#include "calrt/error.h"

namespace calrt {

/// Whether the same work may succeed after a recovery. A refusal would only come again.
constexpr bool is_worth_retrying(ErrorCode code) {
  return is_device_error(code) && code != ErrorCode::DeviceRefused;
}

}  // namespace calrt
