#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace calrt {

/// The kind of a failure. Values and names are stable; new ones may be added.
enum class ErrorCode {
  InvalidArgument = 1,  ///< A call's arguments break its contract. The call changed nothing.
  Usage = 2,            ///< A command line or a device URI is wrong.
  BadPackage = 3,       ///< A package is malformed, incomplete or breaks the model contract.
  BadInput = 4,         ///< Another file, or a request, is malformed.
  Unsupported = 5,      ///< The input is valid but uses something that CALRT does not implement.
  LimitExceeded = 6,    ///< The input is beyond a stated limit.
  Io = 7,               ///< The operating system refused a read or a write.
  ContextFull = 8,      ///< The tokens do not fit the context.
  NoFreeRow = 9,        ///< Every KV row belongs to another sequence.
  SequenceLost = 10,    ///< A device failure cost the sequence its KV; reset it.
  InvalidLogits = 11,   ///< No token can be chosen: every logit is NaN or minus infinity.
  Internal = 12,        ///< A bug in CALRT, or no memory left.
  QueueFull = 13,       ///< An Engine has too many requests waiting; try again later.

  DeviceUnavailable = 100,  ///< The device cannot be opened.
  DeviceBusy = 101,         ///< Another process holds the device.
  DeviceRefused = 102,      ///< The device rejected a call that would have corrupted it.
  DeviceFailed = 103,       ///< A job failed. The device still works.
  DeviceTimeout = 104,      ///< The device did not answer in time. It needs a reset.
  DeviceLost = 105,         ///< The device or the link to it is gone. It needs a reset.
};

/// The code as JSON output spells it, such as "bad_package".
std::string_view to_string(ErrorCode code);

constexpr bool is_device_error(ErrorCode code) { return code >= ErrorCode::DeviceUnavailable; }

/// The one exception type that CALRT throws. what() says what failed, where, and what to do.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace calrt
