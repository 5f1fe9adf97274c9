#include "run/graph_report.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/console.h"
#include "run/runtime_report.h"
#include "support/seconds.h"
#include "tensor/comparison_report.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// The stages take turns on the device, so its memory is the most that any of them needed.
RuntimeStats total_stats(const std::vector<StageReport>& stages) {
  RuntimeStats total;
  const auto add = [](TransferStats& sum, const TransferStats& part) {
    sum = {sum.transfers + part.transfers, sum.bytes + part.bytes, sum.time + part.time};
  };
  for (const StageReport& stage : stages) {
    total.jobs += stage.stats.jobs;
    total.recoveries += stage.stats.recoveries;
    total.bytes_deployed += stage.stats.bytes_deployed;
    total.program_bytes += stage.stats.program_bytes;
    total.deploy_time += stage.stats.deploy_time;
    add(total.written, stage.stats.written);
    add(total.read, stage.stats.read);
    total.device_memory = std::max(total.device_memory, stage.stats.device_memory);
  }
  return total;
}

double frames_per_second(const GraphReport& report) {
  std::chrono::nanoseconds time{};
  for (const StageReport& stage : report.stages) time += stage.wall_time;
  return static_cast<double>(report.stages.back().frames) * report.repeat / to_seconds(time);
}

bool runs_were_identical(const GraphReport& report) {
  return std::ranges::all_of(report.stages,
                             [](const StageReport& stage) { return stage.differing_runs == 0; });
}

Json stage_json(const StageReport& stage) {
  return {{"package", stage.package},
          {"model", stage.submodel},
          {"frames", stage.frames},
          {"deploy_seconds", to_seconds(stage.deploy_time)},
          {"write_seconds", to_seconds(stage.write_time)},
          {"job_seconds", to_seconds(stage.job_time)},
          {"read_seconds", to_seconds(stage.read_time)},
          {"job_seconds_by_subtraction", stage.job_time_by_subtraction},
          {"differing_runs", stage.differing_runs}};
}

Json graph_json(const GraphReport& report) {
  Json document{{"model", report.stages.back().submodel},
                {"outputs", Json::array()},
                {"passed", report.passed()},
                {"comparisons", Json::array()},
                {"stages", Json::array()},
                {"frames_per_second", frames_per_second(report)}};
  for (const SavedOutput& output : report.outputs) {
    document["outputs"].push_back(
        {{"name", output.name}, {"file", output.file}, {"byte_size", output.bytes}});
  }
  for (const Comparison& comparison : report.comparisons) {
    document["comparisons"].push_back(comparison_json(comparison));
  }
  for (const StageReport& stage : report.stages) document["stages"].push_back(stage_json(stage));
  if (report.repeat > 1) {
    document["repeat"] = {{"runs", report.repeat}, {"identical", runs_were_identical(report)}};
  }
  document["stats"] = runtime_json(total_stats(report.stages), report.load_time);
  document["device"] = report.device;
  return document;
}

std::string describe_stage(const StageReport& stage) {
  return fmt::format("{}: {} in {}; deploy {}, write {}, job {}{}, read {}",
                     printable(stage.package), count_of(stage.frames, "frame"),
                     count_of(stage.stats.jobs, "job"), format_time(stage.deploy_time),
                     format_time(stage.write_time), format_time(stage.job_time),
                     stage.job_time_by_subtraction ? " (less a --deploy-only run)" : "",
                     format_time(stage.read_time));
}

std::string describe_repeats(const GraphReport& report) {
  if (runs_were_identical(report)) return fmt::format("all {} runs were identical", report.repeat);
  std::vector<std::string> culprits;
  for (const StageReport& stage : report.stages) {
    if (stage.differing_runs == 0) continue;
    culprits.push_back(fmt::format("{} of {} on {}", stage.differing_runs,
                                   count_of(stage.frames * (report.repeat - 1), "repeat"),
                                   printable(stage.package)));
  }
  return fmt::format("the runs were NOT identical: {} differed from the first run", join(culprits));
}

}  // namespace

bool GraphReport::passed() const {
  return runs_were_identical(*this) && std::ranges::all_of(comparisons, &Comparison::passed);
}

void GraphReport::print(bool as_json) const {
  if (as_json) return print_json(graph_json(*this));
  std::string text;
  for (const SavedOutput& output : outputs) {
    text += fmt::format("output   {}: {} to {}\n", printable(output.name),
                        format_bytes(output.bytes), printable(output.file));
  }
  for (const StageReport& stage : stages) text += "stage    " + describe_stage(stage) + '\n';
  if (stages.back().frames > 1 || repeat > 1) {
    text += fmt::format("speed    {:.1f} frames a second\n", frames_per_second(*this));
  }
  text += describe_runtime(total_stats(stages), device, load_time);
  if (repeat > 1) text += "repeat   " + describe_repeats(*this) + '\n';
  for (const Comparison& comparison : comparisons) text += '\n' + to_string(comparison);
  print_aside(text);
}

std::string GraphReport::page() const {
  std::vector<std::string> notes{"Device: " + describe_device(device)};
  for (const StageReport& stage : stages) notes.push_back(describe_stage(stage));
  if (repeat > 1) notes.push_back("Repeated: " + describe_repeats(*this));
  return comparison_page(
      fmt::format("Check of {}: {}", stages.back().submodel, passed() ? "passed" : "failed"), notes,
      comparisons);
}

}  // namespace calrt::tools
