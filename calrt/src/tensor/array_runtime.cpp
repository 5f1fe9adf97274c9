#include "tensor/array_runtime.h"

#include <algorithm>
#include <utility>

#include "runtime/fault_policy.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

Runtime deployed_runtime(const Calbin& package, const std::shared_ptr<DeviceIo>& device,
                         const RuntimeOptions& options, std::uint32_t retries,
                         std::optional<std::size_t> first_graph) {
  std::optional<Runtime> runtime;
  deploy_with_retries(*device, retries, [&] {
    Runtime& deployed = runtime.emplace(package, device, options);
    if (first_graph) deployed.load(package.submodels.at(*first_graph).name);
  });
  return std::move(runtime.value());
}

}  // namespace

ArrayJobTimes ArrayJobTimes::between(const RuntimeStats& before, const RuntimeStats& after) {
  return {.deploy = after.deploy_time - before.deploy_time,
          .write = after.written.time - before.written.time,
          .job = after.busy_time - before.busy_time,
          .read = after.read.time - before.read.time};
}

void convert_array(std::string_view name, NumberType from_type, std::span<const std::byte> from,
                   NumberType to_type, std::span<std::byte> to) try {
  if (const std::uint64_t overflows = convert_numbers(from_type, from, to_type, to)) {
    log_warning("{}: {} too large for {} became infinite", quote(name),
                count_of(overflows, "value"), to_string(to_type));
  }
} catch (const Error& error) {
  fail(error.code(), "{}: {}", quote(name), error.what());
}

ArrayRuntime::ArrayRuntime(const Calbin& package, const std::shared_ptr<DeviceIo>& device,
                           const RuntimeOptions& options, std::uint32_t retries,
                           std::optional<std::size_t> first_graph)
    : runtime_(deployed_runtime(package, device, options, retries, first_graph)),
      retries_(retries) {
  for (const Submodel& submodel : runtime_.package().submodels) {
    graphs_.push_back({submodel, input_ports(package, submodel), output_ports(package, submodel)});
  }
}

TensorBuffer ArrayRuntime::make_input(const GraphPorts& graph, const TensorPort& port,
                                      NumberType type, std::span<const std::byte> elements) {
  TensorBuffer buffer = runtime_.make_input(graph.submodel.name, port.name);
  convert_array(port.name, type, elements, number_type(port.view.type),
                port.elements_in(buffer.bytes()));
  return buffer;
}

ArrayStream::ArrayStream(ArrayRuntime& arrays, const GraphPorts& graph, std::vector<CsrValue> csrs,
                         std::optional<std::vector<std::string>> outputs)
    : runtime_(arrays.runtime()),
      frames_(
          arrays.runtime(), graph.submodel.name,
          {.outputs = std::move(outputs), .csrs = std::move(csrs), .retries = arrays.retries()}) {}

std::size_t ArrayStream::index_of(const TensorPort& port) const {
  const std::vector<std::string>& names = frames_.outputs();
  return static_cast<std::size_t>(std::ranges::find(names, port.tensor.name) - names.begin());
}

std::optional<TimedOutputs> ArrayStream::advance(std::optional<TensorList> next) {
  const RuntimeStats before = runtime_.stats();
  std::optional<TensorList> tensors = next ? frames_.push(std::move(*next)) : frames_.finish();
  ArrayJobTimes times = ArrayJobTimes::between(before, runtime_.stats());
  // A frame is written by one call and read by the next.
  std::swap(times.write, last_write_);
  if (!tensors) return std::nullopt;
  return TimedOutputs{std::move(*tensors), times};
}

}  // namespace calrt
