#include "bindings/python/deployed_graph.h"

#include <functional>
#include <utility>

#include "runtime/fault_policy.h"

namespace calrt::python {
namespace {

Runtime deploy_graph(const Calbin& package, std::size_t graph,
                     const std::shared_ptr<DeviceIo>& device, const RuntimeOptions& options,
                     std::uint32_t retries) {
  const DeviceTurn turn(*device);
  std::optional<Runtime> runtime;
  deploy_with_retries(*device, retries, [&] {
    runtime.emplace(package, device, options).load(package.submodels.at(graph).name);
  });
  return std::move(runtime.value());
}

double seconds_of(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

DeployedGraph::DeployedGraph(const Calbin& package, std::size_t graph,
                             std::shared_ptr<DeviceIo> device, bool calls_python,
                             const RuntimeOptions& options, std::uint32_t retries)
    : device_(std::move(device)),
      runtime_(deploy_graph(package, graph, device_, options, retries)),
      submodel_(runtime_.package().submodels[graph]),
      ports_{input_ports(package, submodel_), output_ports(package, submodel_)},
      retries_(retries),
      calls_python_(calls_python) {}

TensorBuffer DeployedGraph::buffer_of(const Array& array, const TensorPort& port) {
  TensorBuffer buffer = runtime_.make_input(submodel_.name, port.name);
  array.convert(number_type(port.view.type), port.elements_in(buffer.bytes()), port.name);
  return buffer;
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
    const Job job = runtime_.submit(submodel_.name, given, csrs);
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
  run_with_retries(runtime_, retries_, std::cref(work));
  note_times(before);
}

FrameStream DeployedGraph::stream(std::vector<std::string> outputs, std::vector<CsrValue> csrs) {
  return {runtime_,
          submodel_.name,
          {.outputs = std::move(outputs), .csrs = std::move(csrs), .retries = retries_}};
}

std::optional<TensorList> DeployedGraph::advance(FrameStream& stream,
                                                 std::optional<TensorList> next,
                                                 std::uint64_t& last_job) {
  const DeviceTurn turn(*device_);
  if (last_job != runtime_.stats().jobs) drop_stray_job();
  const PortsInUse typed(&ports_);
  const RuntimeStats before = runtime_.stats();
  has_job_in_flight_ = true;
  std::optional<TensorList> outputs = next ? stream.push(std::move(*next)) : stream.finish();
  has_job_in_flight_ = next.has_value();
  last_job = runtime_.stats().jobs;
  // A frame is written by one call and read by the next.
  const double written_before =
      std::exchange(last_write_, seconds_of(runtime_.stats().written.time - before.written.time));
  if (outputs) {
    note_times(before);
    last_times_.value().write = written_before;
  }
  return outputs;
}

void DeployedGraph::drop_stray_job() {
  if (!std::exchange(has_job_in_flight_, false) || !calls_python_) return;
  const PortsInUse none(nullptr);
  try {
    runtime_.probe();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next job recovers if need be.
  }
}

void DeployedGraph::note_times(const RuntimeStats& before) {
  const RuntimeStats& now = runtime_.stats();
  last_times_ = {.deploy = seconds_of(now.deploy_time - before.deploy_time),
                 .write = seconds_of(now.written.time - before.written.time),
                 .job = seconds_of(now.busy_time - before.busy_time),
                 .read = seconds_of(now.read.time - before.read.time)};
}

std::optional<DeployedGraph::Times> DeployedGraph::last_times() {
  const DeviceTurn turn(*device_);
  std::optional<Times> times = last_times_;
  if (!times || !runtime_.capabilities().deploys_each_job) return times;
  if (const auto totals = runtime_.job_timing(); totals && totals->deployments.count() > 0) {
    const double deploying = times->job * seconds_of(totals->deployments) /
                             seconds_of(totals->deployments + totals->jobs);
    times->deploy += deploying;
    times->job -= deploying;
  }
  return times;
}

}  // namespace calrt::python
