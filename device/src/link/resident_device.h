#pragma once

#include <map>
#include <memory>
#include <vector>

#include "calrt/device/forwarding.h"
#include "link/activity.h"
#include "link/weight_ledger.h"

namespace calrt {

/// Gives any device `keeps_weights`. A device's own attach() forgets its weights, so while the
/// same package returns this leaves it attached and does the rest of attach() itself: it finishes
/// the jobs, empties the KV rows and numbers graphs and jobs afresh.
class ResidentDevice final : public ForwardingDevice {
 public:
  explicit ResidentDevice(std::shared_ptr<DeviceIo> device);

  /// The client has gone: leaves nothing of it but a complete deployment. Never throws an Error.
  void release();

  Activity& activity() { return activity_; }

  const DeviceCapabilities& capabilities() const override { return capabilities_; }
  bool attach(const PackageDescription& package) override;
  GraphId load(const GraphDescription& graph) override;
  void write(DeviceAddress to, std::span<const std::byte> bytes) override;
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride = {}) override;
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) override;
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override;
  void wait(JobId job, std::chrono::milliseconds timeout) override;
  void reset_row(std::uint32_t row) override;
  void reset() override;

 private:
  using Digest = std::pair<std::uint64_t, std::uint64_t>;

  /// What the device has had since its own last attach().
  struct Deployment {
    Digest package{};
    WeightLedger weights;
    bool unconfirmed = false;  ///< The error of a write of weights could still surface.
    std::map<Digest, GraphId> graphs;
    std::uint32_t kv_rows = 0;
    bool kv_used = false;
    JobId last_job = 0;
    JobId last_finished = 0;
  };

  template <typename Call>
  void forward(const Call& call);
  void clear_jobs_and_rows();
  void note_graph(const GraphDescription& graph);

  DeviceCapabilities capabilities_;
  Activity activity_;
  Deployment deployment_;
  bool needs_reset_ = false;

  bool attached_ = false;
  std::vector<GraphId> graphs_;  ///< The device's id for each of the client's.
  JobId job_base_ = 0;           ///< The device's jobs before the client's first.
};

}  // namespace calrt
