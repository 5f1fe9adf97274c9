#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "calrt/description.h"

namespace calrt {

struct DeviceCapabilities {
  std::string name;          ///< The back end that does the work, such as "fake".
  bool hardware = false;     ///< Jobs run on a real NPU.
  bool strided_read = true;  ///< read() takes a stride.
  bool copy = true;          ///< copy() works.
  /// KV rows last from job to job. If not, every job is a prefill of row 0 from position 0.
  bool keeps_kv = true;
  /// attach() may find a package's weights in place from an earlier user.
  bool keeps_weights = false;
  /// The calls are being recorded or replayed. The host then makes no choice by the clock, so that
  /// the same input always gives the same calls.
  bool repeatable = false;
  /// Each job deploys the weights again, so its time includes theirs and a reset costs nothing.
  bool deploys_each_job = false;
  /// Although it keeps no KV, it takes decode jobs on the tokens of expect_greedy().
  bool runs_ahead = false;
  /// What follows a fault is a person's decision: the host neither retries nor recovers unasked.
  bool forbids_retry = false;
};

/// How the time that the host spent waiting for jobs divides.
struct JobTiming {
  std::chrono::nanoseconds jobs{};         ///< The graphs' own work.
  std::chrono::nanoseconds deployments{};  ///< Deploying, which each job did again.
  /// `jobs` is the whole time less that of a run which only deploys, so it has the noise of both.
  bool by_subtraction = false;
};

/// What the Runtimes that use one device share. Its fields are for the library's own use.
struct DeviceOwnership {
  std::recursive_mutex turn;
  /// Rises whenever a Runtime resets or attaches. The device belongs to the one that raised it
  /// last.
  std::atomic<std::uint64_t> deployment = 0;
};

/// A loaded graph. Counts from 0 after each attach().
using GraphId = std::uint32_t;

/// A submitted job. Rises by one with each submit(), from 1 after each attach().
using JobId = std::uint64_t;

struct CsrValue {
  std::uint64_t offset = 0;
  std::uint32_t value = 0;

  bool operator==(const CsrValue&) const = default;
};

/// A device, as narrow as a driver. Most programs use it only through Runtime or Executor.
///
/// The order of use is attach(), write() the weights, load() graphs, then jobs. One thread at a
/// time may call it. No call keeps a pointer into its arguments.
///
/// Failures are Errors with a device code. So that a remote device can batch calls, the error of a
/// write(), copy(), submit() or reset_row() may surface at the next load(), wait() or read().
/// After DeviceTimeout or DeviceLost only reset() is of use.
class DeviceIo {
 public:
  DeviceIo() = default;
  DeviceIo(const DeviceIo&) = delete;
  DeviceIo& operator=(const DeviceIo&) = delete;
  virtual ~DeviceIo() = default;

  virtual const DeviceCapabilities& capabilities() const = 0;

  /// Gives the device to a package: forgets all graphs and jobs and empties every KV row. Returns
  /// whether the package's weights are in place already, so that they need no writing. No earlier
  /// job may touch memory once it has returned.
  virtual bool attach(const PackageDescription& package) = 0;

  /// Deploys a graph's images and streams.
  virtual GraphId load(const GraphDescription& graph) = 0;

  /// The memory calls may run while a job does, on memory that no job in flight uses. A job is in
  /// flight from its submit() until wait() has returned for it or for a later job.
  virtual void write(DeviceAddress to, std::span<const std::byte> bytes) = 0;

  /// Fills `bytes`. With a stride they are gathered run by run; the last run may be partial.
  virtual void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride = {}) = 0;

  /// The two ranges must not overlap.
  virtual void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) = 0;

  /// Queues a job on the tensors at `slot`'s addresses; the slot must have no job in flight. Jobs
  /// run in order. Registers that `csrs` leaves out are 0.
  virtual JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) = 0;

  /// Returns when `job` and all before it are done; DeviceTimeout if that takes over `timeout`.
  /// DeviceFailed if one of them failed. Every job submitted behind it has then failed too, none
  /// is in flight, and their KV rows need reset_row().
  virtual void wait(JobId job, std::chrono::milliseconds timeout) = 0;

  /// Empties a KV row that no job in flight uses.
  virtual void reset_row(std::uint32_t row) = 0;

  /// Abandons all jobs, and opens the device again if it was lost. Start over with attach().
  virtual void reset() = 0;

  /// A hint, which changes no result: the host will take the largest logit of the next job as its
  /// token and send that in a decode job, until it has `tokens` of them. It is for the next job
  /// only.
  virtual void expect_greedy(std::uint32_t /*tokens*/) {}

  /// Totals for the jobs done since attach(), where the host's clock cannot tell them; otherwise
  /// nothing. No job may be in flight. Finding out may cost a job's time, up to `timeout`, once for
  /// each graph.
  virtual std::optional<JobTiming> job_timing(std::chrono::milliseconds /*timeout*/) { return {}; }

  /// A device that passes its calls on to another returns that one's.
  virtual DeviceOwnership& ownership() { return ownership_; }

 private:
  DeviceOwnership ownership_;
};

}  // namespace calrt
