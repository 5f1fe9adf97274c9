#include "calrt/chain.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>
#include <utility>

#include "files/spool.h"
#include "package/describe.h"
#include "package/dort_limits.h"
#include "runtime/fault_policy.h"
#include "runtime/loaded_graph.h"
#include "support/checked.h"
#include "support/fail.h"
#include "support/log.h"
#include "tensor/numbers.h"
#include "text/text.h"

namespace calrt {
namespace {

const Submodel& graph_of(const ChainStage& stage) {
  return submodel_named(stage.package, stage.submodel);
}

/// For each input of `to`, the output of `from` that it takes.
std::vector<const Tensor*> feeding_outputs(const ChainStage& from, const ChainStage& to) {
  const std::vector<Tensor>& outputs = graph_of(from).outputs;
  const std::vector<Tensor>& inputs = graph_of(to).inputs;
  std::vector<const Tensor*> feeding;
  for (const Tensor& input : inputs) {
    const auto namesake = std::ranges::find(outputs, input.name, &Tensor::name);
    if (namesake != outputs.end()) feeding.push_back(&*namesake);
  }
  if (feeding.size() == inputs.size() && !inputs.empty()) return feeding;
  if (outputs.size() != inputs.size() || inputs.empty()) {
    fail(ErrorCode::BadInput,
         "{} gives {} and {} takes {}, and their names do not pair them; run the two apart",
         from.package.root.string(), count_of(outputs.size(), "output"), to.package.root.string(),
         count_of(inputs.size(), "input"));
  }
  feeding.clear();
  for (const Tensor& output : outputs) feeding.push_back(&output);
  return feeding;
}

/// Returns the bytes that pass. Where either side is untyped, only their number can be checked.
std::uint64_t check_handover(const ChainStage& from, const Tensor& output, const ChainStage& to,
                             const Tensor& input) {
  const TensorView given = usable_view(from.package, graph_of(from), output);
  const TensorView taken = usable_view(to.package, graph_of(to), input);
  const bool is_untyped = is_plain_words(given) || is_plain_words(taken) ||
                          output.type == DataType::Unknown || input.type == DataType::Unknown;
  if (given.byte_size() == taken.byte_size() &&
      (is_untyped ||
       (number_type(given.type) == number_type(taken.type) && given.shape == taken.shape))) {
    return given.byte_size();
  }
  fail(ErrorCode::BadInput,
       "{} gives {} as {} ({}), and {} takes {} as {} ({}); check the order of the packages, and "
       "the tensors in their calrt.json",
       from.package.root.string(), quote(output.name), format_tensor_view(given),
       count_of(given.byte_size(), "byte"), to.package.root.string(), quote(input.name),
       format_tensor_view(taken), count_of(taken.byte_size(), "byte"));
}

/// Warns once for each output. Such a job did not fail, so nothing else would tell.
class NanWatch {
 public:
  NanWatch(const ChainStage& stage, std::vector<std::string> outputs)
      : stage_(stage), outputs_(std::move(outputs)) {}

  void look_at(const TensorList& frame, std::uint64_t number, bool is_stream) {
    for (std::size_t index = 0; index < frame.size(); ++index) {
      const TensorBuffer& output = frame[index];
      const std::string& name = outputs_[index];
      if (!is_all_nan(output.view(), output.element_bytes()) || !warned_.insert(name).second) {
        continue;
      }
      log_warning("{}: the output {} is all NaN{}{}", stage_.package.root.string(), quote(name),
                  is_stream ? fmt::format(" in frame {}", number) : "",
                  is_plain_words(output.view()) ? ", if it holds floats" : "");
    }
  }

 private:
  const ChainStage& stage_;
  std::vector<std::string> outputs_;
  std::set<std::string> warned_;
};

/// On some devices this takes another run, whose failure must not cost the outputs.
std::optional<JobTiming> timing_of(Runtime& runtime, const DeviceIo& device) {
  try {
    if (auto timing = runtime.job_timing()) return timing;
    if (device.capabilities().deploys_each_job) log_warning("the jobs' times include deploying");
  } catch (const Error& error) {
    if (!is_device_error(error.code())) throw;
    log_warning("the jobs' times include deploying: {}", error.what());
  }
  return std::nullopt;
}

void add_times(StageReport& report, Runtime& runtime, const DeviceIo& device) {
  report.stats = runtime.stats();
  report.deploy_time = report.stats.deploy_time;
  report.write_time = report.stats.written.time;
  report.job_time = report.stats.busy_time;
  report.read_time = report.stats.read.time;
  if (const auto timing = timing_of(runtime, device)) {
    report.deploy_time += timing->deployments;
    report.job_time = timing->jobs;
    report.job_time_by_subtraction = timing->by_subtraction;
  }
}

/// Such a device deploys nothing before a job, so what it would refuse of a stage is free to learn.
void offer_stages(std::span<const ChainStage> stages, DeviceIo& device) {
  DeviceOwnership& ownership = device.ownership();
  const std::lock_guard turn(ownership.turn);
  ++ownership.deployment;
  for (const ChainStage& stage : stages) {
    try {
      const GraphDescription graph = describe_graph(stage.package, graph_of(stage), std::nullopt);
      if (device.capabilities().name == "dort") require_dort_can_run(graph, stage.csrs);
      device.attach(describe_package(stage.package));
      device.load(graph);
    } catch (const Error& error) {
      // A fault says nothing about the package, and the stages have their own retries.
      if (is_worth_retrying(error.code())) return;
      fail(error.code(), "{}: {}", stage.package.root.string(), error.what());
    }
  }
}

StageReport run_stage(const ChainStage& stage, std::size_t number,
                      const std::shared_ptr<DeviceIo>& device, const ChainRun& work) {
  std::optional<Runtime> deployed;
  deploy_with_retries(*device, work.options.retries,
                      [&] { deployed.emplace(stage.package, device, work.runtime); });
  Runtime& runtime = deployed.value();
  FrameStream stream(runtime, stage.submodel, work.options);
  NanWatch nans(stage, stream.outputs());
  StageReport report{.package = stage.package.root.string(), .submodel = stage.submodel};
  const auto deliver = [&](const std::optional<TensorList>& outputs) {
    if (!outputs) return;
    nans.look_at(*outputs, report.frames++, work.frames > 1);
    if (work.take) work.take(*outputs);
    if (work.progress) work.progress(number, report.frames);
  };

  const auto started = std::chrono::steady_clock::now();
  const auto weights_time = runtime.stats().deploy_time;
  for (std::uint64_t frame = 0; frame < work.frames; ++frame) {
    TensorList inputs = stream.make_frame();
    if (work.fill) work.fill(inputs);
    deliver(stream.push(std::move(inputs)));
  }
  deliver(stream.finish());
  // The first job deploys the graph's images.
  report.wall_time =
      std::chrono::steady_clock::now() - started - (runtime.stats().deploy_time - weights_time);
  report.differing_runs = stream.differing_runs();
  add_times(report, runtime, *device);
  return report;
}

}  // namespace

Chain::Chain(std::vector<ChainStage> stages) : stages_(std::move(stages)) {
  if (stages_.empty()) fail(ErrorCode::InvalidArgument, "a chain needs a stage");
  for (const ChainStage& stage : stages_) {
    try {
      throw_if_errors(check_calbin(stage.package));
    } catch (const Error& error) {
      if (stages_.size() == 1) throw;
      fail(error.code(), "{}: {}", stage.package.root.string(), error.what());
    }
    graph_of(stage);
  }
  for (std::size_t next = 1; next < stages_.size(); ++next) {
    const ChainStage& from = stages_[next - 1];
    const ChainStage& to = stages_[next];
    Handover& handover = handovers_.emplace_back();
    for (const Tensor* output : feeding_outputs(from, to)) {
      const Tensor& input = graph_of(to).inputs[handover.outputs.size()];
      handover.frame_bytes += check_handover(from, *output, to, input);
      handover.outputs.push_back(output->name);
    }
  }
}

std::vector<StageReport> Chain::run(const std::shared_ptr<DeviceIo>& device,
                                    const ChainRun& work) const {
  if (!device) fail(ErrorCode::InvalidArgument, "the device is null; open one first");
  if (!work.options.csrs.empty()) fail(ErrorCode::InvalidArgument, "give CSRs in each ChainStage");
  if (stages_.size() > 1 && device->capabilities().deploys_each_job) offer_stages(stages_, *device);
  // Two spools take turns. Their room is found now, and not after hours of the first stages.
  std::array<std::uint64_t, 2> frame_bytes{};
  for (std::size_t index = 0; index < handovers_.size(); ++index) {
    frame_bytes[index % 2] = std::max(frame_bytes[index % 2], handovers_[index].frame_bytes);
  }
  const auto spool_for = [&](std::uint64_t bytes) {
    return Spool(checked_multiply(bytes, work.frames).value_or(UINT64_MAX));
  };
  std::array spools{spool_for(frame_bytes[0]), spool_for(frame_bytes[1])};

  std::vector<StageReport> reports;
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    ChainRun own = work;
    own.options.csrs = stages_[index].csrs;
    if (index > 0) {
      own.options.inputs.clear();
      own.fill = [&from = spools[(index - 1) % 2],
                  offset = std::uint64_t{0}](TensorList& inputs) mutable {
        for (TensorBuffer& input : inputs) {
          from.read_at(offset, input.element_bytes());
          offset += input.element_bytes().size();
        }
      };
    }
    if (index < handovers_.size()) {
      spools[index % 2].clear();
      own.options.outputs = handovers_[index].outputs;
      own.take = [&to = spools[index % 2]](const TensorList& outputs) {
        for (const TensorBuffer& output : outputs) to.append(output.element_bytes());
      };
    }
    reports.push_back(run_stage(stages_[index], index, device, own));
  }
  return reports;
}

}  // namespace calrt
