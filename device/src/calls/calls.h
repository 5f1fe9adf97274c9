#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "calrt/device_io.h"
#include "calrt/error.h"

// DeviceIo's calls as plain values. Attach, Load, ResetRow and Reset need no type of their own:
// they carry a PackageDescription, a GraphDescription, a std::uint32_t and nothing.
namespace calrt {

/// Stored, so the values are fixed.
enum class CallKind : std::uint8_t {
  Attach = 1,
  Load = 2,
  Write = 3,
  Read = 4,
  Copy = 5,
  Submit = 6,
  Wait = 7,
  ResetRow = 8,
  Reset = 9,
};

/// Without its bytes, which each format carries in its own way.
struct WriteCall {
  DeviceAddress to;
  std::uint64_t size = 0;
};

struct ReadCall {
  DeviceAddress from;
  std::uint64_t size = 0;
  Stride stride;
};

struct CopyCall {
  DeviceAddress from;
  DeviceAddress to;
  std::uint64_t size = 0;
};

struct SubmitCall {
  GraphId graph = 0;
  Slot slot = Slot::Ping;
  std::vector<CsrValue> csrs;
};

struct WaitCall {
  JobId job = 0;
  std::uint64_t timeout_ms = 0;
};

/// An Error that a call ended in.
struct CallFailure {
  ErrorCode code = ErrorCode::Internal;
  std::string message;
};

}  // namespace calrt
