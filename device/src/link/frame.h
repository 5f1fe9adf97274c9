#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "calls/calls.h"
#include "calrt/error.h"
#include "link/byte_stream.h"
#include "status/status.h"

namespace calrt {

inline constexpr std::array<char, 4> kFrameMagic{'C', 'L', 'N', 'K'};

/// A call's frame has its CallKind as its type.
enum class FrameType : std::uint32_t {
  Hello = 16,    ///< A client's first frame.
  Part = 17,     ///< Leading bytes of the next frame's fields, when those would not fit.
  Done = 32,     ///< A call's result.
  Failed = 33,   ///< A call's error, or that of an earlier call that had no answer.
  Data = 34,     ///< Bytes of a read, with more to follow.
  Closing = 35,  ///< Why the server ends the connection.
  Agreed = 36,   ///< The version of all that follows, unless that is 1.
  Queued = 37,   ///< The client has a place in the queue, and both ends start over.
  Report = 38,   ///< Who has the device.
  /// From version 2, a peer skips a frame of this type or above that it does not know.
  FirstNote = 64,
  ExpectGreedy = 65,
};

/// What a Hello may add to its versions. A server that does not know it takes it for Use.
enum class Errand : std::uint32_t {
  Use,
  Queue,  ///< To use the device, and to wait for it if need be.
  Ask,    ///< For a Report only.
};

/// The fields of Failed and Closing.
struct CallFailure {
  ErrorCode code = ErrorCode::Internal;
  std::string message;
};
CALRT_WIRE_FIELDS(CallFailure, 2, code, message)

CALRT_WIRE_FIELDS(ProcessInfo, 3, pid, uid, name)
CALRT_WIRE_FIELDS(DeviceHolder, 5, process, package, since, jobs, jobs_per_second)
CALRT_WIRE_FIELDS(ResidentReport, 3, device, holder, queue)

constexpr FrameType frame_type(CallKind kind) { return static_cast<FrameType>(kind); }

/// As it travels: every field is little-endian and there is no padding.
struct FrameHeader {
  std::array<char, 4> magic = kFrameMagic;
  FrameType type{};
  std::uint64_t sequence = 0;
  std::uint32_t field_bytes = 0;
  std::uint32_t data_bytes = 0;
  std::uint64_t checksum = 0;
};
static_assert(sizeof(FrameHeader) == 32);

struct Frame {
  FrameType type{};
  ByteView fields;  ///< Values in the wire encoding.
  ByteView data;    ///< Device memory, which is never copied to be encoded.
};

/// Covers all of a frame but `header.checksum`.
std::uint64_t frame_checksum(const FrameHeader& header, ByteView fields, ByteView data);

}  // namespace calrt
