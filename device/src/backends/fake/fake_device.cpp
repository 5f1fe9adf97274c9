// The fake device's near side: the log of calls, and the time that they spend on the link.
#include <deque>
#include <mutex>

#include "backends/fake/fake_board.h"
#include "backends/fake/fake_options.h"
#include "calls/calls.h"
#include "calrt/device/fake.h"

namespace calrt {

static_assert(static_cast<int>(FakeCall::Kind::Reset) + 1 == std::tuple_size_v<EveryCall>,
              "FakeCall::Kind lists the calls in the order of CallKind");

struct FakeDevice::State final : CallDevice<State> {
  explicit State(FakeOptions options) : board(std::move(options)) {
    check_fake_options(board.options());
  }

  const DeviceCapabilities& capabilities() const override { return board.capabilities(); }

  template <typename Call>
  std::uint64_t handle(const Call& call, CallBytes bytes) {
    const bool logs = board.options().log_size > 0;
    if (logs) record(call);
    std::uint64_t moved = bytes.written.size() + bytes.read.size();
    if constexpr (std::same_as<Call, LoadCall>) {
      for (const LoadedProgram& program : call.programs) moved += program.bytes.size();
    }
    std::uint64_t result = 0;
    over_link(
        board.options().link_mbps, moved, [&] { result = make_call(board, call, bytes); },
        [&](Timeline::Clock::time_point end) { board.work_ahead(end); });
    if constexpr (std::same_as<Call, ResetCall>) board.timeline().reset();
    if (logs && std::same_as<Call, SubmitCall>) {
      const std::lock_guard lock(log_mutex);
      if (!log.empty()) log.back().job = result;
    }
    return result;
  }

  template <typename Call>
  void record(const Call& call) {
    FakeCall entry{static_cast<FakeCall::Kind>(static_cast<int>(CallTraits<Call>::kKind) - 1)};
    if constexpr (requires { call.from; }) entry.from = call.from;
    if constexpr (requires { call.to; }) entry.to = call.to;
    if constexpr (requires { call.size; }) entry.size = call.size;
    if constexpr (requires { call.stride; }) entry.stride = call.stride;
    if constexpr (requires { call.job; }) entry.job = call.job;
    if constexpr (requires { call.row; }) entry.row = call.row;
    if constexpr (std::same_as<Call, LoadCall>) entry.graph = call.name;
    if constexpr (std::same_as<Call, SubmitCall>) {
      entry.graph = board.graph_name(call.graph);
      entry.slot = call.slot;
      entry.csrs = call.csrs;
    }
    const std::lock_guard lock(log_mutex);
    if (log.size() == board.options().log_size) log.pop_front();
    log.push_back(std::move(entry));
  }

  FakeBoard board;
  std::mutex log_mutex;
  std::deque<FakeCall> log;
};

FakeDevice::FakeDevice(FakeOptions options)
    : ForwardingDevice(std::make_shared<State>(std::move(options))) {}

FakeDevice::State& FakeDevice::state() const { return static_cast<State&>(inner()); }

std::vector<FakeCall> FakeDevice::calls() const {
  const std::lock_guard lock(state().log_mutex);
  return {state().log.begin(), state().log.end()};
}

void FakeDevice::clear_calls() {
  const std::lock_guard lock(state().log_mutex);
  state().log.clear();
}

std::uint64_t FakeDevice::job_count() const { return state().board.job_count(); }

std::chrono::nanoseconds FakeDevice::busy_time() const {
  return state().board.timeline().busy_time();
}

}  // namespace calrt
