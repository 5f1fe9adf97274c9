#include "calrt/error.h"

namespace calrt {

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument:
      return "invalid_argument";
    case ErrorCode::Usage:
      return "usage";
    case ErrorCode::BadPackage:
      return "bad_package";
    case ErrorCode::BadInput:
      return "bad_input";
    case ErrorCode::Unsupported:
      return "unsupported";
    case ErrorCode::LimitExceeded:
      return "limit_exceeded";
    case ErrorCode::Io:
      return "io";
    case ErrorCode::ContextFull:
      return "context_full";
    case ErrorCode::NoFreeRow:
      return "no_free_row";
    case ErrorCode::SequenceLost:
      return "sequence_lost";
    case ErrorCode::InvalidLogits:
      return "invalid_logits";
    case ErrorCode::Internal:
      return "internal";
    case ErrorCode::QueueFull:
      return "queue_full";
    case ErrorCode::DeviceUnavailable:
      return "device_unavailable";
    case ErrorCode::DeviceBusy:
      return "device_busy";
    case ErrorCode::DeviceRefused:
      return "device_refused";
    case ErrorCode::DeviceFailed:
      return "device_failed";
    case ErrorCode::DeviceTimeout:
      return "device_timeout";
    case ErrorCode::DeviceLost:
      return "device_lost";
  }
  return "unknown";
}

}  // namespace calrt
