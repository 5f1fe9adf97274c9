#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tensor/array_runtime.h"

namespace calrt {

/// The elements of a tensor's view in a caller's memory, in row-major order.
template <typename Byte>
struct CallerArray {
  std::string_view name;  ///< May be empty where there is one tensor to choose from.
  std::span<Byte> bytes;
  std::optional<NumberType> type;  ///< Nothing means the view's.
};

using InputArray = CallerArray<const std::byte>;
using OutputArray = CallerArray<std::byte>;

struct NamedCsr {
  std::string_view name;
  std::uint32_t value = 0;
};

struct ArrayJob {
  std::string_view graph;  ///< May be empty where the package has one.
  std::vector<InputArray> inputs;
  std::vector<NamedCsr> csrs;
};

/// Jobs on any of a package's graphs, from and to arrays that are used only during the call. Two
/// may wait to be received, and they overlap if they have the same graph and CSRs.
///
/// A call that is rejected changes nothing. A device fault that outlasts the retries costs every
/// job that has not been received, and the next job recovers the device.
class ArraySession {
 public:
  ArraySession(const Calbin& package, const std::shared_ptr<DeviceIo>& device,
               const RuntimeOptions& options, std::uint32_t retries);

  const Runtime& runtime() const { return arrays_.runtime(); }

  void submit(const ArrayJob& job);
  /// Waits for the oldest job, and fills the start of each array.
  void receive(std::span<const OutputArray> outputs);
  /// Both, when no job waits to be received.
  void run(const ArrayJob& job, std::span<const OutputArray> outputs);

  /// Those of the job that was received last. InvalidArgument if there is none.
  const ArrayJobTimes& last_times() const;

 private:
  struct Unreceived {
    const GraphPorts* graph = nullptr;
    std::optional<TimedOutputs> outputs;  ///< Nothing while it is in flight.
  };

  const GraphPorts& graph_named(std::string_view name) const;
  TensorList frame_of(const GraphPorts& graph, std::span<const InputArray> inputs);
  /// Starts `next`, if there is one, and collects the job that was in flight.
  void advance(std::optional<TensorList> next);

  ArrayRuntime arrays_;
  std::optional<ArrayStream> stream_;
  const GraphPorts* streamed_graph_ = nullptr;
  std::vector<CsrValue> streamed_csrs_;
  std::deque<Unreceived> unreceived_;
  std::optional<ArrayJobTimes> last_times_;
};

}  // namespace calrt
