#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "calls/fields.h"

// DeviceIo's calls as values, which the link, recordings and the fake's log all go by.
namespace calrt {

/// These cross the link, so the values are fixed.
enum class CallKind : std::uint8_t {
  Attach = 1,
  Load,
  Write,
  Read,
  Copy,
  Submit,
  Wait,
  ResetRow,
  Reset
};

using AttachCall = PackageDescription;
using LoadCall = GraphDescription;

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

struct ResetRowCall {
  std::uint32_t row = 0;
};

struct ResetCall {};

CALRT_WIRE_FIELDS(WriteCall, 2, to, size)
CALRT_WIRE_FIELDS(ReadCall, 3, from, size, stride)
CALRT_WIRE_FIELDS(CopyCall, 3, from, to, size)
CALRT_WIRE_FIELDS(SubmitCall, 3, graph, slot, csrs)
CALRT_WIRE_FIELDS(WaitCall, 2, job, timeout_ms)
CALRT_WIRE_FIELDS(ResetRowCall, 1, row)
inline auto fields_of(ResetCall /*call*/) { return std::pair(0, std::tie()); }

using EveryCall = std::tuple<AttachCall, LoadCall, WriteCall, ReadCall, CopyCall, SubmitCall,
                             WaitCall, ResetRowCall, ResetCall>;

/// The memory that a call moves, which each format carries in its own way.
struct CallBytes {
  std::span<const std::byte> written;
  std::span<std::byte> read;
};

/// Gives a call its kind, its name, whether the host waits for its answer, and how it is made.
#define CALRT_CALL(Kind, name, answered, invocation)                            \
  template <>                                                                   \
  struct CallTraits<Kind##Call> {                                               \
    static constexpr CallKind kKind = CallKind::Kind;                           \
    static constexpr std::string_view kName = name;                             \
    static constexpr bool kAnswered = answered;                                 \
    static auto make(DeviceIo& device, [[maybe_unused]] const Kind##Call& call, \
                     [[maybe_unused]] CallBytes bytes) {                        \
      return device.invocation;                                                 \
    }                                                                           \
  };

template <typename Call>
struct CallTraits;

CALRT_CALL(Attach, "attach", true, attach(call))
CALRT_CALL(Load, "load", true, load(call))
CALRT_CALL(Write, "write", false, write(call.to, bytes.written))
CALRT_CALL(Read, "read", true, read(call.from, bytes.read, call.stride))
CALRT_CALL(Copy, "copy", false, copy(call.from, call.to, call.size))
CALRT_CALL(Submit, "submit", false, submit(call.graph, call.slot, call.csrs))
CALRT_CALL(Wait, "wait", true, wait(call.job, std::chrono::milliseconds(call.timeout_ms)))
CALRT_CALL(ResetRow, "reset_row", false, reset_row(call.row))
CALRT_CALL(Reset, "reset", true, reset())

#undef CALRT_CALL

template <typename Call>
using CallResult = decltype(CallTraits<Call>::make(std::declval<DeviceIo&>(), {}, {}));

/// Makes a call on a device. The result is 0 if the call has none.
template <typename Call>
std::uint64_t make_call(DeviceIo& device, const Call& call, CallBytes bytes = {}) {
  if constexpr (std::is_void_v<CallResult<Call>>) {
    CallTraits<Call>::make(device, call, bytes);
    return 0;
  } else {
    return CallTraits<Call>::make(device, call, bytes);
  }
}

/// The reverse: a device that gets each call as a value, in `Handler::handle(call, bytes)`.
template <typename Handler>
class CallDevice : public DeviceIo {
 public:
  bool attach(const PackageDescription& package) final { return pass(package); }
  GraphId load(const GraphDescription& graph) final { return pass(graph); }
  void write(DeviceAddress to, std::span<const std::byte> bytes) final {
    pass(WriteCall{to, bytes.size()}, {.written = bytes});
  }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride = {}) final {
    pass(ReadCall{from, bytes.size(), stride}, {.read = bytes});
  }
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) final {
    pass(CopyCall{from, to, size});
  }
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) final {
    submit_.graph = graph;
    submit_.slot = slot;
    submit_.csrs.assign(csrs.begin(), csrs.end());
    return pass(submit_);
  }
  void wait(JobId job, std::chrono::milliseconds timeout) final {
    pass(WaitCall{job, static_cast<std::uint64_t>(std::max(timeout, {}).count())});
  }
  void reset_row(std::uint32_t row) final { pass(ResetRowCall{row}); }
  void reset() final { pass(ResetCall{}); }

 private:
  template <typename Call>
  CallResult<Call> pass(const Call& call, CallBytes bytes = {}) {
    return static_cast<CallResult<Call>>(static_cast<Handler&>(*this).handle(call, bytes));
  }

  SubmitCall submit_;  ///< Kept for the room in its list.
};

}  // namespace calrt
