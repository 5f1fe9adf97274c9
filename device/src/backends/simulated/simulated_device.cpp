// A simulated device's life, graphs and memory calls. Its jobs are in simulated_device_jobs.cpp.
#include "backends/simulated/simulated_device.h"

#include <algorithm>

#include "backends/simulated/refuse.h"

namespace calrt {
namespace {

constexpr std::size_t kCopyChunkBytes = 64 << 10;

}  // namespace

SimulatedDevice::SimulatedDevice(DeviceCapabilities capabilities)
    : capabilities_(std::move(capabilities)) {}

void SimulatedDevice::require_working() const {
  if (!halted_) return;
  fail(*halted_, "the {} device {}; reset it", capabilities_.name,
       halted_ == ErrorCode::DeviceLost ? "is gone" : "has not answered since a job timed out");
}

void SimulatedDevice::require_attached(std::string_view call) const {
  require_working();
  if (!attached_) refuse("{}: no package is attached; call attach() first", call);
}

void SimulatedDevice::forget() {
  on_forget();
  attached_ = false;
  graphs_.clear();
  rows_ = {};
  memory_ = {};
  package_ = {};
  submitted_ = finished_ = first_failed_ = last_failed_ = 0;
}

bool SimulatedDevice::attach(const PackageDescription& package) {
  require_working();
  DeviceMemory memory(package);
  forget();
  memory_ = std::move(memory);
  package_ = package;
  attached_ = true;
  if (deploys_itself()) memory_.mark_deployed();
  return deploys_itself();
}

void SimulatedDevice::reset() {
  on_reset();
  forget();
  halted_.reset();
}

GraphId SimulatedDevice::load(const GraphDescription& graph) {
  require_attached("load()");
  if (graphs_.size() == kMaxLoadedGraphs) {
    refuse("the graph {}: {} graphs are loaded, which is the limit", quote(graph.name),
           kMaxLoadedGraphs);
  }
  if ((graph.chips & ~package_.chips).any()) {
    refuse("the graph {}: it uses a chiplet that the package does not", quote(graph.name));
  }
  const auto id = static_cast<GraphId>(graphs_.size());
  graphs_.emplace_back(graph, memory_);
  try {
    on_load(id, graphs_.back().description());
  } catch (...) {
    graphs_.pop_back();
    throw;
  }
  if (graph.language) rows_.provide(graph.language->rows.size());
  return id;
}

void SimulatedDevice::check_access(Access access, std::uint32_t chip, AddressRange range) const {
  const std::string_view what = access == Access::Read ? "a read" : "a write";
  memory_.check_reserved(what, chip, range);
  for (JobId id = finished_ + 1; id <= submitted_; ++id) {
    const SimulatedJob& job = in_flight(id);
    if (const Tensor* tensor = graphs_[job.graph_id].tensor_in(job.slot, chip, range)) {
      refuse("{} of {}: job {} is in flight and uses the tensor {} there; wait for it first", what,
             describe_place(chip, range), id, quote(tensor->name));
    }
    if (access == Access::Write && memory_.weight_ranges(chip).first_inside(range)) {
      refuse("{} of {}: job {} is in flight and uses the weights there; wait for it first", what,
             describe_place(chip, range), id);
    }
  }
}

void SimulatedDevice::write(DeviceAddress to, std::span<const std::byte> bytes) {
  require_attached("write()");
  const AddressRange range{to.address, bytes.size()};
  check_access(Access::Write, to.chip, range);
  if (bytes.empty()) return;
  store(to, bytes);
  memory_.mark_written(to.chip, range);
}

void SimulatedDevice::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  require_attached("read()");
  if (!stride.is_contiguous()) {
    if (!capabilities_.strided_read) refuse("a strided read: it does not have that capability");
    if (stride.run == 0 || stride.run > stride.step) {
      refuse("a read of {} out of every {}: a run must have from 1 byte to the step",
             count_of(stride.run, "byte"), stride.step);
    }
  }
  check_access(Access::Read, from.chip, {from.address, extent_of(bytes.size(), stride)});
  if (!bytes.empty()) fetch(from, bytes, stride);
}

void SimulatedDevice::copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) {
  require_attached("copy()");
  if (!capabilities_.copy) refuse("a copy: it does not have that capability");
  const AddressRange source{from.address, size};
  const AddressRange target{to.address, size};
  check_access(Access::Read, from.chip, source);
  check_access(Access::Write, to.chip, target);
  if (from.chip == to.chip && source.overlaps(target)) {
    refuse("a copy of {} to {:#x}: the two ranges overlap", describe_place(from.chip, source),
           to.address);
  }
  for (std::uint64_t done = 0; done < size; done += staging_.size()) {
    staging_.resize(std::min<std::uint64_t>(size - done, kCopyChunkBytes));
    fetch({from.chip, from.address + done}, staging_, {});
    store({to.chip, to.address + done}, staging_);
  }
  memory_.mark_written(to.chip, target);
}

void SimulatedDevice::fetch(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  memory_.read(from, bytes, stride);
}

void SimulatedDevice::store(DeviceAddress to, std::span<const std::byte> bytes) {
  memory_.write(to, bytes);
}

}  // namespace calrt
