#include "tensor/array_session.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "runtime/fault_policy.h"
#include "runtime/loaded_graph.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

/// One for each slot.
constexpr std::size_t kMaxUnreceived = 2;

Runtime deployed_runtime(const Calbin& package, const std::shared_ptr<DeviceIo>& device,
                         const RuntimeOptions& options, std::uint32_t retries) {
  std::optional<Runtime> runtime;
  deploy_with_retries(*device, retries, [&] { runtime.emplace(package, device, options); });
  return std::move(runtime.value());
}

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
       kIsInput ? "input" : "output", quote(port.name), to_string(port.view),
       count_of(size, "byte"), to_string(type), array.bytes.size(),
       is_plain_words(port.view) ? "; if it holds something else, declare its true type" : "");
}

void convert_array(const TensorPort& port, NumberType from_type, std::span<const std::byte> from,
                   NumberType to_type, std::span<std::byte> to) try {
  if (const std::uint64_t overflows = convert_numbers(from_type, from, to_type, to)) {
    log_warning("{}: {} too large for {} became infinite", quote(port.name),
                count_of(overflows, "value"), to_string(to_type));
  }
} catch (const Error& error) {
  fail(error.code(), "{}: {}", quote(port.name), error.what());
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
    : runtime_(deployed_runtime(package, device, options, retries)), retries_(retries) {
  for (const Submodel& submodel : runtime_.package().submodels) {
    graphs_.push_back({submodel, input_ports(package, submodel), output_ports(package, submodel)});
  }
}

const ArraySession::Graph& ArraySession::graph_named(std::string_view name) const {
  return graphs_[index_or_only(runtime_.package().submodels, name, "graph", nullptr)];
}

TensorList ArraySession::frame_of(const Graph& graph, std::span<const InputArray> inputs) {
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
    const std::span<const std::byte> bytes = used_bytes(*array, port);
    frame.push_back(runtime_.make_input(graph.submodel.name, port.name));
    convert_array(port, array_type(*array, port), bytes, number_type(port.view.type),
                  port.elements_in(frame.back().bytes()));
  }
  return frame;
}

void ArraySession::advance(const Graph* graph, TensorList* next) try {
  const RuntimeStats before = runtime_.stats();
  std::optional<TensorList> outputs =
      next != nullptr ? stream_.value().push(std::move(*next)) : stream_.value().finish();
  const RuntimeStats& after = runtime_.stats();
  if (outputs) {
    Unreceived& earlier = unreceived_.back();
    earlier.outputs = std::move(outputs);
    earlier.times.job = after.busy_time - before.busy_time;
    earlier.times.read = after.read.time - before.read.time;
  }
  if (next == nullptr) return;
  unreceived_.push_back({graph, {}, {.write = after.written.time - before.written.time}});
} catch (...) {
  unreceived_.clear();
  throw;
}

void ArraySession::submit(const ArrayJob& job) {
  if (unreceived_.size() == kMaxUnreceived) {
    fail(ErrorCode::InvalidArgument, "{} jobs wait to be received; receive one first",
         kMaxUnreceived);
  }
  const Graph& graph = graph_named(job.graph);
  std::vector<CsrValue> csrs = csr_values(graph.submodel, job.csrs);
  TensorList frame = frame_of(graph, job.inputs);
  if (&graph != streamed_graph_ || csrs != streamed_csrs_) {
    if (!unreceived_.empty()) advance(nullptr, nullptr);
    stream_.emplace(runtime_, graph.submodel.name, FrameOptions{.csrs = csrs, .retries = retries_});
    streamed_graph_ = &graph;
    streamed_csrs_ = std::move(csrs);
  }
  advance(&graph, &frame);
}

void ArraySession::receive(std::span<const OutputArray> outputs) {
  if (unreceived_.empty()) {
    fail(ErrorCode::InvalidArgument, "no job waits to be received; submit one first");
  }
  const Graph& graph = *unreceived_.front().graph;
  check_room(graph.submodel, graph.outputs, outputs);
  if (!unreceived_.front().outputs) advance(nullptr, nullptr);
  const Unreceived& job = unreceived_.front();
  for (const OutputArray& array : outputs) {
    const TensorPort& port = output_port(graph.submodel, graph.outputs, array.name);
    const TensorBuffer& tensor =
        job.outputs.value()[output_named(graph.submodel, port.tensor.name)];
    convert_array(port, number_type(port.view.type), port.elements_in(tensor.bytes()),
                  array_type(array, port), used_bytes(array, port));
  }
  last_times_ = job.times;
  unreceived_.pop_front();
}

void ArraySession::run(const ArrayJob& job, std::span<const OutputArray> outputs) {
  if (!unreceived_.empty()) {
    fail(ErrorCode::InvalidArgument, "an earlier job waits to be received; receive it first");
  }
  const Graph& graph = graph_named(job.graph);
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
