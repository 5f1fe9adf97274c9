#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "bindings/python/arrays.h"
#include "bindings/python/devices.h"
#include "bindings/python/fake_functions.h"
#include "calrt/frames.h"

namespace calrt::python {

/// One graph of a package on a device. It holds no Python object. Calls that can wait are made
/// inside without_gil(), by any threads.
class DeployedGraph {
 public:
  struct Times {
    double deploy = 0;
    double write = 0;
    double job = 0;
    double read = 0;
  };

  DeployedGraph(const Calbin& package, std::size_t graph, std::shared_ptr<DeviceIo> device,
                bool calls_python, const RuntimeOptions& options, std::uint32_t retries);

  const Submodel& submodel() const { return submodel_; }
  const GraphPorts& ports() const { return ports_; }
  std::chrono::milliseconds grace() const { return grace_of(device_->capabilities()); }

  /// A whole input that holds `array`.
  TensorBuffer buffer_of(const Array& array, const TensorPort& port);

  /// One job, straight from and to the arrays where their types allow. `wanted` has an index into
  /// the output ports for each of `outputs`.
  void run(std::span<const Array> inputs, std::span<const CsrValue> csrs,
           std::span<const std::size_t> wanted, std::span<const Array> outputs);

  /// The stream must not outlive this object.
  FrameStream stream(std::vector<std::string> outputs, std::vector<CsrValue> csrs);
  /// Pushes `next`, or finishes the stream. `last_job` is for the stream to keep between calls.
  std::optional<TensorList> advance(FrameStream& stream, std::optional<TensorList> next,
                                    std::uint64_t& last_job);

  std::optional<Times> last_times();

 private:
  /// Fails a job that a stream has left in flight, so that its Python function cannot raise at
  /// another caller. The stream runs it again if it goes on.
  void drop_stray_job();
  void note_times(const RuntimeStats& before);

  std::shared_ptr<DeviceIo> device_;
  Runtime runtime_;
  const Submodel& submodel_;
  GraphPorts ports_;
  std::uint32_t retries_;
  bool calls_python_;
  bool has_job_in_flight_ = false;
  double last_write_ = 0;
  std::optional<Times> last_times_;
};

}  // namespace calrt::python
