#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "bindings/python/arrays.h"
#include "bindings/python/devices.h"
#include "bindings/python/fake_functions.h"
#include "tensor/array_runtime.h"

namespace calrt::python {

/// One graph of an ArrayRuntime, which threads take turns at. It holds no Python object. It is
/// made, with the device's turn, and called inside without_gil().
class DeployedGraph {
 public:
  DeployedGraph(const Calbin& package, std::size_t graph, std::shared_ptr<DeviceIo> device,
                bool calls_python, const RuntimeOptions& options, std::uint32_t retries);

  const GraphPorts& ports() const { return ports_; }
  std::chrono::milliseconds grace() const { return grace_of(device_->capabilities()); }

  /// A whole input that holds `array`.
  TensorBuffer buffer_of(const Array& array, const TensorPort& port);

  /// One job, straight from and to the arrays where their types allow. `wanted` has an index into
  /// the output ports for each of `outputs`.
  void run(std::span<const Array> inputs, std::span<const CsrValue> csrs,
           std::span<const std::size_t> wanted, std::span<const Array> outputs);

  /// The stream must not outlive this object.
  ArrayStream stream(std::vector<std::string> outputs, std::vector<CsrValue> csrs);
  /// As the stream's own. `last_job` is for the stream to keep between calls.
  std::optional<TensorList> advance(ArrayStream& stream, std::optional<TensorList> next,
                                    std::uint64_t& last_job);

  std::optional<ArrayJobTimes> last_times();

 private:
  /// Fails a job that a stream has left in flight, so that its Python function cannot raise at
  /// another caller. The stream runs it again if it goes on.
  void drop_stray_job();

  std::shared_ptr<DeviceIo> device_;
  ArrayRuntime arrays_;
  Runtime& runtime_ = arrays_.runtime();
  const GraphPorts& ports_;
  bool calls_python_;
  bool has_job_in_flight_ = false;
  std::optional<ArrayJobTimes> last_times_;
};

}  // namespace calrt::python
