#include "link/resident_device.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "calls/wire.h"
#include "link/bounds.h"
#include "support/checked.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt {
namespace {

// Clients that describe one package's graphs differently add to them; this many clears them out.
constexpr std::size_t kMaxResidentGraphs = 256;

template <typename Value>
std::pair<std::uint64_t, std::uint64_t> digest_of(const Value& value) {
  const std::vector<std::byte> bytes = encode(value);
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

}  // namespace

ResidentDevice::ResidentDevice(std::shared_ptr<DeviceIo> device)
    : ForwardingDevice(std::move(device)), capabilities_(inner().capabilities()) {
  capabilities_.keeps_weights = true;
}

// Makes a call on the device, and learns from its failure what can no longer be relied on.
template <typename Call>
void ResidentDevice::forward(const Call& call) {
  if (!attached_) fail(ErrorCode::DeviceRefused, "no package is attached; call attach() first");
  try {
    call();
  } catch (const Error& error) {
    const ErrorCode code = error.code();
    needs_reset_ |= code == ErrorCode::DeviceTimeout || code == ErrorCode::DeviceLost;
    if (needs_reset_ || deployment_.unconfirmed) deployment_.weights.spoil();
    throw;
  } catch (...) {
    deployment_.weights.spoil();
    throw;
  }
}

void ResidentDevice::release() {
  clear_jobs_and_rows();
  attached_ = false;
  if (!needs_reset_) return;
  try {
    reset();
  } catch (const std::exception& error) {
    log_warning("the device could not be reset: {}", error.what());
  }
}

void ResidentDevice::clear_jobs_and_rows() {
  if (needs_reset_ || !deployment_.kv_used) return;
  // Waiting would start a deployment that nobody wants, and take its lateness for a hang.
  needs_reset_ = capabilities_.deploys_each_job;
  if (needs_reset_) return;
  try {
    try {
      if (deployment_.last_finished < deployment_.last_job) {
        inner().wait(deployment_.last_job, kAbandonedJobPatience);
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::DeviceFailed) throw;
    }
    deployment_.last_finished = deployment_.last_job;
    for (std::uint32_t row = 0; row < deployment_.kv_rows; ++row) inner().reset_row(row);
    deployment_.kv_used = false;
  } catch (const std::exception& error) {
    log_warning("the device needs a reset, which costs its weights: {}", error.what());
    needs_reset_ = true;
  }
}

bool ResidentDevice::attach(const PackageDescription& package) {
  activity_.note_package(package.path);
  PackageDescription identity = package;
  // Where a package lies matters only to a device that runs each job afresh from its files.
  if (capabilities_.keeps_kv) identity.path.clear();
  const Digest digest = digest_of(identity);

  const auto resident = [&] {
    return !package.fingerprint.empty() && digest == deployment_.package && !needs_reset_ &&
           deployment_.weights.complete() && deployment_.graphs.size() < kMaxResidentGraphs;
  };
  if (resident()) clear_jobs_and_rows();
  attached_ = false;
  bool in_place = resident();
  if (!in_place) {
    if (needs_reset_) reset();
    deployment_ = {};
    needs_reset_ = true;  // Stays so if attach() fails, after which the device's state is unknown.
    in_place = inner().attach(package);
    needs_reset_ = false;
    deployment_ = {.package = digest, .weights = WeightLedger(package, in_place)};
  }
  graphs_.clear();
  job_base_ = deployment_.last_job;
  attached_ = true;
  return in_place;
}

GraphId ResidentDevice::load(const GraphDescription& graph) {
  const Digest digest = digest_of(graph);
  forward([&] {
    if (deployment_.graphs.contains(digest)) return;
    const GraphId loaded = inner().load(graph);
    deployment_.graphs.emplace(digest, loaded);
    deployment_.unconfirmed = false;
    note_graph(graph);
  });
  graphs_.push_back(deployment_.graphs.at(digest));
  return static_cast<GraphId>(graphs_.size() - 1);
}

void ResidentDevice::note_graph(const GraphDescription& graph) {
  if (graph.language) {
    // A device that keeps no KV has one row all the same, which a failed job leaves lost.
    const auto rows =
        static_cast<std::uint32_t>(capabilities_.keeps_kv ? graph.language->rows.size() : 1);
    deployment_.kv_rows = std::max(deployment_.kv_rows, rows);
  }
  for (const Tensor& output : graph.outputs) {
    for (const std::uint64_t address : output.addresses) {
      if (deployment_.weights.holds_weights({graph.tensor_chip, address}, output.byte_size)) {
        deployment_.weights.spoil();
      }
    }
  }
}

void ResidentDevice::write(DeviceAddress to, std::span<const std::byte> bytes) {
  forward([&] {
    deployment_.unconfirmed |= deployment_.weights.record(to, bytes.size());
    inner().write(to, bytes);
  });
}

void ResidentDevice::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  forward([&] { inner().read(from, bytes, stride); });
  deployment_.unconfirmed = false;
}

void ResidentDevice::copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) {
  forward([&] {
    deployment_.unconfirmed |= deployment_.weights.record(to, size);
    inner().copy(from, to, size);
  });
}

JobId ResidentDevice::submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) {
  forward([&] {
    if (graph >= graphs_.size()) {
      fail(ErrorCode::DeviceRefused, "graph {} is not loaded; load() it after attach()", graph);
    }
    deployment_.kv_used = true;
    deployment_.last_job = inner().submit(graphs_[graph], slot, csrs);
  });
  return deployment_.last_job - job_base_;
}

void ResidentDevice::wait(JobId job, std::chrono::milliseconds timeout) {
  // A job that never was stays one, for the device to refuse in its own way.
  const JobId own = job == 0 ? 0 : checked_add(job, job_base_).value_or(job);
  try {
    forward([&] { inner().wait(own, timeout); });
  } catch (const Error& error) {
    if (error.code() == ErrorCode::DeviceFailed) deployment_.last_finished = deployment_.last_job;
    throw;
  }
  const JobId finished = std::clamp(own, deployment_.last_finished, deployment_.last_job);
  activity_.note_jobs(finished - std::exchange(deployment_.last_finished, finished));
  deployment_.unconfirmed = false;
}

void ResidentDevice::reset_row(std::uint32_t row) {
  forward([&] { inner().reset_row(row); });
}

void ResidentDevice::reset() {
  attached_ = false;
  deployment_ = {};
  needs_reset_ = true;
  inner().reset();
  needs_reset_ = false;
}

}  // namespace calrt
