#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "bindings/python/closable.h"
#include "bindings/python/deployed_graph.h"
#include "bindings/python/interpreter.h"
#include "calrt/model.h"
#include "support/seconds.h"

namespace calrt::python {
namespace {

/// Indexes into a graph's output ports.
using Wanted = std::vector<std::size_t>;
/// Offsets and values.
using CsrPairs = std::vector<std::pair<std::uint64_t, std::uint32_t>>;
using ArrayList = nb::typed<nb::list, nb::any>;

constexpr const char* kSessionNoun = "session or its device";

struct FramesInFlight {
  std::shared_ptr<DeployedGraph> graph;
  Wanted wanted;
  ArrayStream stream;
  std::optional<TensorList> next;
  std::uint64_t last_job = 0;
};

using GraphHandle = Closable<DeployedGraph>;
using StreamHandle = Closable<FramesInFlight>;

std::vector<CsrValue> csrs_of(const CsrPairs& pairs) {
  std::vector<CsrValue> csrs;
  for (const auto& [offset, value] : pairs) csrs.push_back({offset, value});
  return csrs;
}

std::vector<Array> input_arrays(const DeployedGraph& graph, const nb::list& given) {
  std::vector<Array> arrays;
  arrays.reserve(graph.ports().inputs.size());
  for (const TensorPort& port : graph.ports().inputs) {
    if (arrays.size() >= given.size()) throw nb::index_error();
    arrays.push_back(Array::from(given[arrays.size()], port.name));
    arrays.back().require_shape(port.view, port.name);
  }
  return arrays;
}

void open_graph(GraphHandle* made, const Calbin& package, std::size_t graph, const Device& device,
                std::optional<std::int64_t> timeout_ms, std::uint32_t retries) {
  RuntimeOptions options{.fixed_timeout = timeout_ms.has_value()};
  if (timeout_ms) options.job_timeout = std::chrono::milliseconds(*timeout_ms);
  const std::shared_ptr<DeviceIo> io = DeviceChoice(device.io()).open(package);
  const bool calls_python = device.calls_python();
  new (made) GraphHandle{kSessionNoun, without_gil([&] {
                           const DeviceTurn turn(*io);
                           return std::make_shared<DeployedGraph>(package, graph, io, calls_python,
                                                                  options, retries);
                         })};
}

ArrayList run_graph(const GraphHandle& handle, const nb::list& given, const Wanted& wanted,
                    const CsrPairs& csrs) {
  const std::shared_ptr<DeployedGraph> graph = handle.open();
  const std::vector<Array> inputs = input_arrays(*graph, given);
  std::vector<Array> outputs;
  outputs.reserve(wanted.size());
  nb::list results;
  for (const std::size_t index : wanted) {
    const TensorView& view = graph->ports().outputs.at(index).view;
    results.append(outputs.emplace_back(Array::empty(number_type(view.type), view.shape)).object());
  }
  without_gil([&] { graph->run(inputs, csrs_of(csrs), wanted, outputs); }, graph->grace());
  return results;
}

void open_stream(StreamHandle* made, const GraphHandle& handle, const Wanted& wanted,
                 const CsrPairs& csrs) {
  const std::shared_ptr<DeployedGraph> graph = handle.open();
  std::vector<std::string> tensors;
  for (const std::size_t index : wanted) {
    const std::string& name = graph->ports().outputs.at(index).tensor.name;
    if (std::ranges::count(tensors, name) == 0) tensors.push_back(name);
  }
  new (made) StreamHandle{kSessionNoun,
                          std::make_shared<FramesInFlight>(FramesInFlight{
                              graph, wanted, graph->stream(std::move(tensors), csrs_of(csrs))})};
}

/// A frame is copied, since it may have to run again after the caller has reused its arrays.
void prepare_frame(const StreamHandle& handle, const nb::list& given) {
  const std::shared_ptr<FramesInFlight> frames = handle.open();
  DeployedGraph& graph = *frames->graph;
  const std::vector<Array> arrays = input_arrays(graph, given);
  frames->next = without_gil([&] {
    TensorList frame;
    for (const Array& array : arrays)
      frame.push_back(graph.buffer_of(array, graph.ports().inputs[frame.size()]));
    return frame;
  });
}

/// A buffer from the pool may be as large as the graph's largest tensor. A small result is copied
/// out of it, so that keeping many of those keeps little memory.
nb::object result_of(const GraphPorts& ports, const TensorPort& port, TensorBuffer& tensor,
                     bool is_last_use) {
  const NumberType type = number_type(port.view.type);
  const std::span<std::byte> elements = port.elements_in(tensor.bytes());
  const auto is_far_larger = [&](const TensorPort& other) {
    return other.tensor.byte_size > 2 * elements.size();
  };
  if (!is_last_use || elements.empty() || std::ranges::any_of(ports.inputs, is_far_larger) ||
      std::ranges::any_of(ports.outputs, is_far_larger)) {
    return Array::copy_of(type, port.view.shape, elements).object();
  }
  const nb::capsule owner(new TensorBuffer(std::move(tensor)),
                          [](void* kept) noexcept { delete static_cast<TensorBuffer*>(kept); });
  return Array::over(type, port.view.shape, elements, owner);
}

std::optional<ArrayList> advance_stream(const StreamHandle& handle) {
  const std::shared_ptr<FramesInFlight> frames = handle.open();
  DeployedGraph& graph = *frames->graph;
  std::optional<TensorList> next = std::exchange(frames->next, {});
  std::optional<TensorList> outputs =
      without_gil([&] { return graph.advance(frames->stream, std::move(next), frames->last_job); },
                  graph.grace());
  if (!outputs) return std::nullopt;
  const bool is_last_use = frames->stream.tensor_count() == frames->wanted.size();
  nb::list results;
  for (const std::size_t index : frames->wanted) {
    const TensorPort& port = graph.ports().outputs[index];
    TensorBuffer& tensor = (*outputs)[frames->stream.index_of(port)];
    results.append(result_of(graph.ports(), port, tensor, is_last_use));
  }
  return results;
}

auto describe_ports(const std::vector<TensorPort>& ports) {
  std::vector<std::tuple<nb::str, nb::str, std::vector<std::uint64_t>, bool>> described;
  for (const TensorPort& port : ports) {
    described.emplace_back(to_str(port.name), to_str(to_string(number_type(port.view.type))),
                           port.view.shape, port.is_part());
  }
  return described;
}

}  // namespace

void bind_sessions(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<GraphHandle>(module, "Graph")
      .def("__init__", open_graph, "package"_a, "graph"_a, "device"_a, "timeout_ms"_a.none(),
           "retries"_a)
      .def("inputs",
           [](const GraphHandle& graph) { return describe_ports(graph.open()->ports().inputs); })
      .def("outputs",
           [](const GraphHandle& graph) { return describe_ports(graph.open()->ports().outputs); })
      .def("csrs",
           [](const GraphHandle& graph) {
             std::vector<std::pair<nb::str, std::uint64_t>> offsets;
             for (const Csr& csr : graph.open()->ports().submodel.csrs)
               offsets.emplace_back(to_str(csr.name), csr.offset);
             return offsets;
           })
      .def("run", run_graph, "inputs"_a, "wanted"_a, "csrs"_a)
      .def("last_times",
           [](const GraphHandle& handle) {
             const auto times =
                 without_gil([graph = handle.open()] { return graph->last_times(); });
             return times ? std::optional(
                                std::tuple(to_seconds(times->deploy), to_seconds(times->write),
                                           to_seconds(times->job), to_seconds(times->read)))
                          : std::nullopt;
           })
      .def("close", [](GraphHandle& graph) { graph.close(); });
  nb::class_<StreamHandle>(module, "Frames", nb::is_weak_referenceable())
      .def("__init__", open_stream, "graph"_a, "wanted"_a, "csrs"_a)
      .def("prepare", prepare_frame, "inputs"_a)
      .def("advance", advance_stream,
           "Starts the prepared frame, if any, and gives the outputs of the one before.")
      .def("close", [](StreamHandle& frames) { frames.close(); });
}

}  // namespace calrt::python
