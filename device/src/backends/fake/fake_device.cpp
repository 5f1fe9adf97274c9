// The fake device's near side: the log of calls, and the time that they spend on the link.
#include <deque>
#include <mutex>

#include "backends/fake/fake_board.h"
#include "backends/fake/fake_options.h"
#include "calrt/device/fake.h"

namespace calrt {

struct FakeDevice::State {
  explicit State(FakeOptions options) : board(std::move(options)) {}

  bool logs() const { return board.options().log_size > 0; }

  void record(FakeCall call) {
    if (!logs()) return;
    const std::lock_guard lock(log_mutex);
    if (log.size() == board.options().log_size) log.pop_front();
    log.push_back(std::move(call));
  }

  template <typename Transfer>
  void transfer(std::uint64_t bytes, Transfer work) {
    over_link(board.options().link_mbps, bytes, work);
  }

  FakeBoard board;
  std::vector<std::string> graph_names;
  std::mutex log_mutex;
  std::deque<FakeCall> log;
};

FakeDevice::FakeDevice(FakeOptions options) {
  check_fake_options(options);
  state_ = std::make_unique<State>(std::move(options));
}

FakeDevice::~FakeDevice() = default;

const DeviceCapabilities& FakeDevice::capabilities() const { return state_->board.capabilities(); }

bool FakeDevice::attach(const PackageDescription& package) {
  state_->record({.kind = FakeCall::Kind::Attach});
  const bool has_weights = state_->board.attach(package);
  state_->graph_names.clear();
  return has_weights;
}

GraphId FakeDevice::load(const GraphDescription& graph) {
  state_->record({.kind = FakeCall::Kind::Load, .graph = graph.name});
  std::uint64_t bytes = 0;
  for (const LoadedProgram& program : graph.programs) bytes += program.bytes.size();
  GraphId id = 0;
  state_->transfer(bytes, [&] { id = state_->board.load(graph); });
  state_->graph_names.push_back(graph.name);
  return id;
}

void FakeDevice::write(DeviceAddress to, std::span<const std::byte> bytes) {
  state_->record({.kind = FakeCall::Kind::Write, .to = to, .size = bytes.size()});
  state_->transfer(bytes.size(), [&] { state_->board.write(to, bytes); });
}

void FakeDevice::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  state_->record(
      {.kind = FakeCall::Kind::Read, .from = from, .size = bytes.size(), .stride = stride});
  state_->transfer(bytes.size(), [&] { state_->board.read(from, bytes, stride); });
}

void FakeDevice::copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) {
  state_->record({.kind = FakeCall::Kind::Copy, .from = from, .to = to, .size = size});
  state_->board.copy(from, to, size);
}

JobId FakeDevice::submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) {
  if (!state_->logs()) return state_->board.submit(graph, slot, csrs);
  const std::vector<std::string>& names = state_->graph_names;
  state_->record({.kind = FakeCall::Kind::Submit,
                  .graph = graph < names.size() ? names[graph] : "",
                  .slot = slot,
                  .csrs = {csrs.begin(), csrs.end()}});
  const JobId job = state_->board.submit(graph, slot, csrs);
  const std::lock_guard lock(state_->log_mutex);
  if (!state_->log.empty()) state_->log.back().job = job;
  return job;
}

void FakeDevice::wait(JobId job, std::chrono::milliseconds timeout) {
  state_->record({.kind = FakeCall::Kind::Wait, .job = job});
  state_->board.wait(job, timeout);
}

void FakeDevice::reset_row(std::uint32_t row) {
  state_->record({.kind = FakeCall::Kind::ResetRow, .row = row});
  state_->board.reset_row(row);
}

void FakeDevice::reset() {
  state_->record({.kind = FakeCall::Kind::Reset});
  state_->board.reset();
  state_->board.timeline().reset();
  state_->graph_names.clear();
}

std::vector<FakeCall> FakeDevice::calls() const {
  const std::lock_guard lock(state_->log_mutex);
  return {state_->log.begin(), state_->log.end()};
}

void FakeDevice::clear_calls() {
  const std::lock_guard lock(state_->log_mutex);
  state_->log.clear();
}

std::uint64_t FakeDevice::job_count() const { return state_->board.job_count(); }

std::chrono::nanoseconds FakeDevice::busy_time() const {
  return state_->board.timeline().busy_time();
}

}  // namespace calrt
