#include "tensor/array_session.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "runtime/loaded_graph.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

/// One for each slot.
constexpr std::size_t kMaxUnreceived = 2;

template <typename Named>
std::size_t index_or_only(const std::vector<Named>& items, std::string_view name,
                          std::string_view noun, const Submodel* owner) {
  return name.empty() && items.size() == 1 ? 0 : index_named(items, name, noun, owner);
}

template <typename Byte>
NumberType array_type(const CallerArray<Byte>& array, const TensorPort& port) {
  return array.type.value_or(number_type(port.view.type));
}

/// The part of an array that a port's elements take. Only an output may have room to spare.
template <typename Byte>
std::span<Byte> used_bytes(const CallerArray<Byte>& array, const TensorPort& port) {
  constexpr bool kIsInput = std::is_const_v<Byte>;
  const NumberType type = array_type(array, port);
  const std::uint64_t size = port.view.element_count() * number_size(type);
  if (kIsInput ? array.bytes.size() == size : array.bytes.size() >= size) {
    return array.bytes.first(size);
  }
  fail(ErrorCode::InvalidArgument, "the {} {} is {}, which takes {} as {}, and its buffer has {}{}",
       kIsInput ? "input" : "output", quote(port.name), format_tensor_view(port.view),
       count_of(size, "byte"), to_string(type), array.bytes.size(),
       is_plain_words(port.view) ? "; if it holds something else, declare its true type" : "");
}

std::vector<CsrValue> csr_values(const Submodel& graph, std::span<const NamedCsr> csrs) {
  std::vector<CsrValue> values;
  for (const NamedCsr& csr : csrs) {
    const Csr& known = graph.csrs[index_or_only(graph.csrs, csr.name, "CSR", &graph)];
    if (std::ranges::count(values, known.offset, &CsrValue::offset) > 0) {
      fail(ErrorCode::InvalidArgument, "the CSR {} is given twice", quote(known.name));
    }
    values.push_back({known.offset, csr.value});
  }
  return values;
}

const TensorPort& output_port(const Submodel& graph, const std::vector<TensorPort>& ports,
                              std::string_view name) {
  // The results within an only output are no rivals to it.
  if (name.empty() && graph.outputs.size() == 1) return ports[0];
  return ports[index_named(ports, name, "output", &graph)];
}

void check_room(const Submodel& graph, const std::vector<TensorPort>& ports,
                std::span<const OutputArray> arrays) {
  for (const OutputArray& array : arrays) used_bytes(array, output_port(graph, ports, array.name));
}

}  // namespace

ArraySession::ArraySession(const Calbin& package, const std::shared_ptr<DeviceIo>& device,
                           const RuntimeOptions& options, std::uint32_t retries)
    : arrays_(package, device, options, retries) {}

const GraphPorts& ArraySession::graph_named(std::string_view name) const {
  return arrays_.graphs()[index_or_only(runtime().package().submodels, name, "graph", nullptr)];
}

TensorList ArraySession::frame_of(const GraphPorts& graph, std::span<const InputArray> inputs) {
  std::vector<const InputArray*> given(graph.inputs.size());
  for (const InputArray& array : inputs) {
    const std::size_t index = index_or_only(graph.inputs, array.name, "input", &graph.submodel);
    if (std::exchange(given[index], &array) != nullptr) {
      fail(ErrorCode::InvalidArgument, "the input {} is given twice",
           quote(graph.inputs[index].name));
    }
  }
  TensorList frame;
  for (const TensorPort& port : graph.inputs) {
    const InputArray* array = given[frame.size()];
    if (array == nullptr) {
      fail(ErrorCode::InvalidArgument, "the input {} of {} is missing; give every input",
           quote(port.name), quote(graph.submodel.name));
    }
    frame.push_back(
        arrays_.make_input(graph, port, array_type(*array, port), used_bytes(*array, port)));
  }
  return frame;
}

void ArraySession::advance(std::optional<TensorList> next) try {
  if (auto outputs = stream_.value().advance(std::move(next))) {
    unreceived_.back().outputs = std::move(outputs);
  }
} catch (...) {
  unreceived_.clear();
  throw;
}

void ArraySession::submit(const ArrayJob& job) {
  if (unreceived_.size() == kMaxUnreceived) {
    fail(ErrorCode::InvalidArgument, "{} jobs wait to be received; receive one first",
         kMaxUnreceived);
  }
  const GraphPorts& graph = graph_named(job.graph);
  std::vector<CsrValue> csrs = csr_values(graph.submodel, job.csrs);
  TensorList frame = frame_of(graph, job.inputs);
  if (&graph != streamed_graph_ || csrs != streamed_csrs_) {
    if (!unreceived_.empty()) advance({});
    stream_.emplace(arrays_, graph, csrs);
    streamed_graph_ = &graph;
    streamed_csrs_ = std::move(csrs);
  }
  advance(std::move(frame));
  unreceived_.push_back({&graph, {}});
}

void ArraySession::receive(std::span<const OutputArray> outputs) {
  if (unreceived_.empty()) {
    fail(ErrorCode::InvalidArgument, "no job waits to be received; submit one first");
  }
  const GraphPorts& graph = *unreceived_.front().graph;
  check_room(graph.submodel, graph.outputs, outputs);
  if (!unreceived_.front().outputs) advance({});
  const TimedOutputs& job = unreceived_.front().outputs.value();
  for (const OutputArray& array : outputs) {
    const TensorPort& port = output_port(graph.submodel, graph.outputs, array.name);
    const TensorBuffer& tensor = job.tensors[output_named(graph.submodel, port.tensor.name)];
    convert_array(port.name, number_type(port.view.type), port.elements_in(tensor.bytes()),
                  array_type(array, port), used_bytes(array, port));
  }
  last_times_ = job.times;
  unreceived_.pop_front();
}

void ArraySession::run(const ArrayJob& job, std::span<const OutputArray> outputs) {
  if (!unreceived_.empty()) {
    fail(ErrorCode::InvalidArgument, "an earlier job waits to be received; receive it first");
  }
  const GraphPorts& graph = graph_named(job.graph);
  check_room(graph.submodel, graph.outputs, outputs);
  submit(job);
  try {
    receive(outputs);
  } catch (...) {
    unreceived_.clear();
    throw;
  }
}

const ArrayJobTimes& ArraySession::last_times() const {
  if (!last_times_) fail(ErrorCode::InvalidArgument, "no job has been received yet; run one first");
  return *last_times_;
}

}  // namespace calrt
