#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "calrt/device_io.h"
#include "calrt/error.h"
#include "calrt/parameter_mode.h"
#include "calrt/progress.h"
#include "calrt/runtime_stats.h"
#include "calrt/tensor_buffer.h"
#include "calrt/trace.h"

namespace calrt {

struct RuntimeOptions {
  ParameterMode parameter_mode = ParameterMode::Stream;
  ProgressCallback progress;  ///< Of the weights' deployment.
  /// For one job. The default is far above any job on an NPU, and allows for a CPU's long prefill.
  /// It grows with the weights on a device that `deploys_each_job`; any other value stays as it is.
  std::chrono::milliseconds job_timeout = std::chrono::seconds(60);
  /// Whether a job may be written and submitted while another runs, where their tensors allow.
  bool overlap = true;
  /// Tell packages apart by their payloads' content, and not by size, inode and change time.
  bool fingerprint_content = false;
  std::shared_ptr<Trace> trace;  ///< Null means Trace::from_environment().
  bool fixed_timeout = false;    ///< `job_timeout` does not grow even if it equals the default.
};

class RuntimeState;
struct JobOutcomes;

/// A submitted job: a small handle that may be copied, dropped at any time, or outlive its Runtime.
///
/// Its outputs stay on the device until a later job uses their addresses, which the next job but
/// one does at the latest if it is on the same graph. Reading one after that is InvalidArgument.
class Job {
 public:
  Slot slot() const { return slot_; }

  /// Returns when the job is done, and throws if it failed. The timeout is the Runtime's by
  /// default.
  void wait(std::optional<std::chrono::milliseconds> timeout = {}) const;

  /// Whether the job is known to have failed. It does not ask the device.
  bool has_failed() const;

  /// Whether all that the job left on the device, outputs and KV, went in a reset or when another
  /// Runtime took the device. It does not ask the device.
  bool is_wiped() const;

  /// Waits, and reads a whole output.
  TensorBuffer read(std::string_view output) const;

  /// Waits, and fills `bytes` from `offset` bytes into an output. A stride needs a device that has
  /// `strided_read`.
  void read(std::string_view output, std::uint64_t offset, std::span<std::byte> bytes,
            Stride stride = {}) const;

 private:
  friend class RuntimeState;
  Job() = default;

  std::shared_ptr<RuntimeState> runtime_;
  std::shared_ptr<const JobOutcomes> outcomes_;
  std::uint64_t serial_ = 0;
  std::uint64_t deployment_ = 0;
  std::size_t graph_ = 0;
  Slot slot_ = Slot::Ping;
};

/// Where one input of a job comes from. It only refers to its arguments.
class Input {
 public:
  /// A tensor of the input's type and shape.
  Input(std::string_view name, const TensorBuffer& tensor) : name_(name), tensor_(&tensor) {}

  /// Raw bytes for the input, or for the part of it that starts at `offset`, whatever its view.
  Input(std::string_view name, std::span<const std::byte> bytes, std::uint64_t offset = 0)
      : name_(name), bytes_(bytes), offset_(offset) {}

  /// An earlier job's output, of the input's type and shape. It is copied within the device if the
  /// device can do that.
  Input(std::string_view name, const Job& job, std::string_view output)
      : name_(name), job_(&job), output_(output) {}

 private:
  friend class RuntimeState;

  std::string_view name_;
  const TensorBuffer* tensor_ = nullptr;
  std::span<const std::byte> bytes_;
  std::uint64_t offset_ = 0;
  const Job* job_ = nullptr;
  std::string_view output_;
};

/// A package deployed on a device, and the jobs on its graphs. One thread at a time may use a
/// Runtime and its Jobs.
///
/// Runtimes may take turns on one device, from any threads. One that finds the device taken deploys
/// again by itself; its jobs that were in flight have failed, and its outputs and KV rows are gone.
///
/// A call that is rejected changes nothing. A job that the device refuses is not started. When a
/// job fails, those behind it fail too. Any other device error fails every job in flight and every
/// later call, until recover().
class Runtime {
 public:
  /// Checks the package, BadPackage for any error finding, and deploys its weights.
  Runtime(Calbin package, std::shared_ptr<DeviceIo> device, RuntimeOptions options = {});
  Runtime(Runtime&&) noexcept = default;
  Runtime& operator=(Runtime&&) noexcept = default;

  const Calbin& package() const;
  const DeviceCapabilities& capabilities() const;
  const RuntimeStats& stats() const;

  /// Deploys a submodel's images and streams, once. submit() does so itself, so only a graph with a
  /// language contract needs this call.
  void load(std::string_view submodel, std::optional<LanguageContract> language = {});

  /// A buffer of zeros for an input.
  TensorBuffer make_input(std::string_view submodel, std::string_view input);

  /// Writes the inputs to the next slot and starts a job there. Every input must be given, unless
  /// the graph has a language contract. It first waits for jobs in flight that use the same slot or
  /// the same addresses; if one of those fails, it throws that failure and submits nothing.
  Job submit(std::string_view submodel, std::span<const Input> inputs,
             std::span<const CsrValue> csrs = {});
  Job submit(std::string_view submodel, std::initializer_list<Input> inputs,
             std::span<const CsrValue> csrs = {}) {
    return submit(submodel, std::span(inputs.begin(), inputs.size()), csrs);
  }

  /// Whether submitting to a loaded `submodel` now would overwrite an output of `job`.
  bool would_overwrite(std::string_view submodel, const Job& job) const;

  /// Empties a KV row that no job in flight uses.
  void reset_row(std::uint32_t row);

  /// Passes on the hint of DeviceIo::expect_greedy().
  void expect_greedy(std::uint32_t tokens);

  /// Waits for all jobs, and splits the time of those since the latest deployment as
  /// DeviceIo::job_timing() does. Nothing means that `stats().busy_time` is all there is to know,
  /// as it also is once another Runtime has taken the device.
  std::optional<JobTiming> job_timing();

  /// Asks an idle device for one byte, so that a lost link shows before the next job needs it.
  void probe();

  /// The error after which the device needs recover(); empty while it works.
  const std::optional<Error>& breakdown() const;

  /// Resets or reopens the device and deploys everything again. Jobs in flight fail, and all
  /// outputs and KV rows are gone. BadPackage if the package's files have changed meanwhile.
  void recover();

  /// Makes other threads' Runtimes wait for the device until the lock is released, as between a
  /// submit() and the read of its outputs. The lock must not outlive the Runtime. While another
  /// thread has the device, `gives_up` is asked again and again; after a yes, the lock that is
  /// returned is not held.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> hold(
      const std::function<bool()>& gives_up = {}) const;

  /// Shows some of the caller's own work, from `begin` until now, on the trace's host lane.
  void trace_host(std::string_view name, Trace::Clock::time_point begin);

 private:
  std::shared_ptr<RuntimeState> state_;
};

}  // namespace calrt
