#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "backends/simulated/checked_graph.h"
#include "backends/simulated/device_memory.h"
#include "backends/simulated/row_lengths.h"
#include "backends/simulated/simulated_job.h"
#include "calrt/device_io.h"
#include "calrt/error.h"

namespace calrt {

/// What every device in software shares: memory, registers, KV lengths, the job queue, and the
/// refusal of whatever would corrupt a board. It trusts no argument, and a refused call changes
/// nothing. A subclass supplies the arithmetic.
///
/// A job is checked in submit() and runs inside the wait() that covers it. The host cannot tell,
/// since it may not touch the job's tensors in between.
class SimulatedDevice : public DeviceIo {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  const DeviceCapabilities& capabilities() const final { return capabilities_; }
  bool attach(const PackageDescription& package) final;
  GraphId load(const GraphDescription& graph) final;
  void write(DeviceAddress to, std::span<const std::byte> bytes) final;
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride = {}) final;
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) final;
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) final;
  void wait(JobId job, std::chrono::milliseconds timeout) final;
  void reset_row(std::uint32_t row) final;
  void reset() final;

  /// Empty if no such graph is loaded.
  std::string graph_name(GraphId graph) const {
    return graph < graphs_.size() ? graphs_[graph].description().name : "";
  }

 protected:
  explicit SimulatedDevice(DeviceCapabilities capabilities);

  /// Does a job's work; all weights are deployed by then. An exception fails the job and those
  /// behind it, as DeviceFailed. DeviceTimeout and DeviceLost stay, and hold until reset(). A long
  /// job should look at the deadline as it goes, and throw DeviceTimeout once it has passed.
  virtual void run(const SimulatedJob& job, Deadline deadline) = 0;

  /// True for a device that gets the weights by itself: attach() then reports them in place.
  virtual bool deploys_itself() const { return false; }

  /// reset() has been called; throw to refuse it.
  virtual void on_reset() {}

  /// attach() or reset() is about to drop all graphs, jobs, KV rows and memory.
  virtual void on_forget() {}

  /// A graph has passed its checks; throw to refuse it. `graph`, with its images, stays where it is
  /// until on_forget(). The weights need not be deployed yet.
  virtual void on_load(GraphId /*id*/, const GraphDescription& /*graph*/) {}

  /// A job has been queued.
  virtual void on_submit(const SimulatedJob& /*job*/) {}

  /// Every transfer ends in these two, after its checks. They are for a device that does not keep
  /// all its bytes in memory().
  virtual void fetch(DeviceAddress from, std::span<std::byte> bytes, Stride stride);
  virtual void store(DeviceAddress to, std::span<const std::byte> bytes);

  const PackageDescription& package() const { return package_; }

  /// Use memory().weights() to reach weights in place.
  DeviceMemory& memory() { return memory_; }

  /// Writes the vocabulary's logits to a row of the job's output, in that output's type and layout.
  /// `row` comes from SimulatedJob::logits_row(). Threads may write different rows at once, after
  /// memory().bytes() has been asked for the tensor.
  void write_logits(const SimulatedJob& job, std::uint32_t row, std::span<const float> logits);

  /// Writes a KV row's result in a graph that samples on the device.
  void write_sampled_token(const SimulatedJob& job, const RowWork& work, Token token);

 private:
  enum class Access : std::uint8_t { Read, Write };

  void forget();
  void require_working() const;
  void require_attached(std::string_view call) const;
  void check_access(Access access, std::uint32_t chip, AddressRange range) const;
  void check_room_for(const CheckedGraph& graph, Slot slot) const;
  void read_inputs(SimulatedJob& job);
  void read_words(const SimulatedJob& job, const Tensor& tensor, std::uint32_t first,
                  std::span<std::uint32_t> words);
  void run_next(Deadline deadline);
  void fail_jobs_in_flight();
  const SimulatedJob& in_flight(JobId id) const { return queue_[id % queue_.size()]; }

  DeviceCapabilities capabilities_;
  std::optional<ErrorCode> halted_;  ///< DeviceTimeout or DeviceLost, until reset().
  bool attached_ = false;
  PackageDescription package_;
  DeviceMemory memory_;
  std::deque<CheckedGraph> graphs_;
  RowLengths rows_;

  std::array<SimulatedJob, 2> queue_;  ///< The jobs in flight are (finished_, submitted_].
  JobId submitted_ = 0;
  JobId finished_ = 0;
  JobId first_failed_ = 0;  ///< The jobs that the latest failure took.
  JobId last_failed_ = 0;
  std::vector<std::byte> staging_;
};

}  // namespace calrt
