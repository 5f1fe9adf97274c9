#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/frames.h"
#include "tensor/numbers.h"
#include "tensor/tensor_file.h"

// Jobs on arrays in a caller's memory: all that the C API's sessions and Python's have in common.
namespace calrt {

/// A graph's tensors with their true types.
struct GraphPorts {
  const Submodel& submodel;
  std::vector<TensorPort> inputs;
  std::vector<TensorPort> outputs;
};

/// The host's times for one job.
struct ArrayJobTimes {
  static ArrayJobTimes between(const RuntimeStats& before, const RuntimeStats& after);

  std::chrono::nanoseconds deploy{};
  std::chrono::nanoseconds write{};
  std::chrono::nanoseconds job{};
  std::chrono::nanoseconds read{};
};

struct TimedOutputs {
  TensorList tensors;
  ArrayJobTimes times;
};

/// convert_numbers(), with `name` in its errors and in a warning of overflows.
void convert_array(std::string_view name, NumberType from_type, std::span<const std::byte> from,
                   NumberType to_type, std::span<std::byte> to);

/// A deployed package, with the ports of each graph.
class ArrayRuntime {
 public:
  /// It loads `first_graph` at once, and any other with its first job.
  ArrayRuntime(const Calbin& package, const std::shared_ptr<DeviceIo>& device,
               const RuntimeOptions& options, std::uint32_t retries,
               std::optional<std::size_t> first_graph = {});
  ArrayRuntime(const ArrayRuntime&) = delete;
  ArrayRuntime& operator=(const ArrayRuntime&) = delete;

  Runtime& runtime() { return runtime_; }
  const Runtime& runtime() const { return runtime_; }
  std::uint32_t retries() const { return retries_; }
  /// In the manifest's order.
  const std::vector<GraphPorts>& graphs() const { return graphs_; }

  /// A whole input whose view holds `elements`. It does not use the device.
  TensorBuffer make_input(const GraphPorts& graph, const TensorPort& port, NumberType type,
                          std::span<const std::byte> elements);

 private:
  Runtime runtime_;
  std::uint32_t retries_;
  std::vector<GraphPorts> graphs_;
};

/// A FrameStream that tells each frame's times.
class ArrayStream {
 public:
  /// `arrays` must outlive the object. It reads the named `outputs`, or all.
  ArrayStream(ArrayRuntime& arrays, const GraphPorts& graph, std::vector<CsrValue> csrs,
              std::optional<std::vector<std::string>> outputs = {});

  /// The index among a frame's tensors of the one that holds `port`.
  std::size_t index_of(const TensorPort& port) const;
  std::size_t tensor_count() const { return frames_.outputs().size(); }

  /// Starts `next`, if there is one, and gives the frame that was in flight.
  std::optional<TimedOutputs> advance(std::optional<TensorList> next);

 private:
  const Runtime& runtime_;
  FrameStream frames_;
  std::chrono::nanoseconds last_write_{};
};

}  // namespace calrt
