#include "bindings/python/deployed_graph.h"

#include <functional>
#include <utility>

#include "runtime/fault_policy.h"

namespace calrt::python {

DeployedGraph::DeployedGraph(const Calbin& package, std::size_t graph,
                             std::shared_ptr<DeviceIo> device, bool calls_python,
                             const RuntimeOptions& options, std::uint32_t retries)
    : device_(std::move(device)),
      arrays_(package, device_, options, retries, graph),
      ports_(arrays_.graphs()[graph]),
      calls_python_(calls_python) {}

TensorBuffer DeployedGraph::buffer_of(const Array& array, const TensorPort& port) {
  return arrays_.make_input(ports_, port, array.type(), array.bytes());
}

void DeployedGraph::run(std::span<const Array> inputs, std::span<const CsrValue> csrs,
                        std::span<const std::size_t> wanted, std::span<const Array> outputs) {
  TensorList converted;
  std::vector<Input> given;
  given.reserve(inputs.size());
  for (const Array& array : inputs) {
    const TensorPort& port = ports_.inputs[given.size()];
    const bool is_whole = array.type() == number_type(port.view.type) &&
                          array.bytes().size() == port.tensor.byte_size;
    given.emplace_back(port.name, is_whole
                                      ? array.bytes()
                                      : converted.emplace_back(buffer_of(array, port)).bytes());
  }
  const auto work = [&] {
    const Job job = runtime_.submit(ports_.submodel.name, given, csrs);
    job.wait();
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const TensorPort& port = ports_.outputs[wanted[index]];
      job.read(port.tensor.name, port.view.offset, outputs[index].bytes());
    }
  };

  const DeviceTurn turn(*device_);
  drop_stray_job();
  const PortsInUse typed(&ports_);
  const RuntimeStats before = runtime_.stats();
  run_with_retries(runtime_, arrays_.retries(), std::cref(work));
  last_times_ = ArrayJobTimes::between(before, runtime_.stats());
}

ArrayStream DeployedGraph::stream(std::vector<std::string> outputs, std::vector<CsrValue> csrs) {
  return {arrays_, ports_, std::move(csrs), std::move(outputs)};
}

std::optional<TensorList> DeployedGraph::advance(ArrayStream& stream,
                                                 std::optional<TensorList> next,
                                                 std::uint64_t& last_job) {
  const DeviceTurn turn(*device_);
  if (last_job != runtime_.stats().jobs) drop_stray_job();
  const PortsInUse typed(&ports_);
  const bool starts_job = next.has_value();
  has_job_in_flight_ = true;
  std::optional<TimedOutputs> outputs = stream.advance(std::move(next));
  has_job_in_flight_ = starts_job;
  last_job = runtime_.stats().jobs;
  if (!outputs) return std::nullopt;
  last_times_ = outputs->times;
  return std::move(outputs->tensors);
}

void DeployedGraph::drop_stray_job() {
  if (!std::exchange(has_job_in_flight_, false) || !calls_python_) return;
  const PortsInUse none(nullptr);
  try {
    runtime_.probe();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next job recovers if need be.
  }
}

std::optional<ArrayJobTimes> DeployedGraph::last_times() {
  const DeviceTurn turn(*device_);
  std::optional<ArrayJobTimes> times = last_times_;
  if (!times || !runtime_.capabilities().deploys_each_job) return times;
  if (const auto totals = runtime_.job_timing(); totals && totals->deployments.count() > 0) {
    const double share =
        std::chrono::duration<double>(totals->deployments) / (totals->deployments + totals->jobs);
    const auto deploying = std::chrono::round<std::chrono::nanoseconds>(times->job * share);
    times->deploy += deploying;
    times->job -= deploying;
  }
  return times;
}

}  // namespace calrt::python
