#include "run/graph_command.h"

#include <algorithm>

#include "common/progress_bar.h"
#include "run/graph_files.h"
#include "run/run_device.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

constexpr int kMismatchStatus = 4;

void check_paths(const GraphRequest& request, const RunOptions& options) {
  PathUses paths = options.shared_paths();
  for (const ChainStage& stage : request.chain.stages()) paths.reads_package(stage.package);
  for (const PortFile& input : request.inputs) {
    // An output may take an input's place, since it is committed after the last frame is read.
    const auto replaces = [&](const PortFile& output) {
      return replaces_on_commit(output.path, input.path);
    };
    if (std::ranges::none_of(request.outputs, replaces)) paths.reads("--input", input.path);
  }
  for (const PortFile& file : request.expected) paths.reads("--expect", file.path);
  for (const PortFile& file : request.outputs) paths.writes("--output", file.path);
  paths.writes("--html", options.page);
  paths.writes("--dump-out", options.dump_folder);
  if (options.json) paths.writes("--json", "-");
  paths.check();
}

auto frame_progress(const Chain& chain, std::uint64_t frames) {
  std::vector<ProgressCallback> bars;
  for (const ChainStage& stage : chain.stages()) {
    bars.push_back(progress_bar(printable(stage.submodel), "frame"));
  }
  return [bars, frames](std::size_t stage, std::uint64_t done) {
    if (bars[stage]) bars[stage](done, frames);
  };
}

ChainRun work_for(const GraphRequest& request, GraphFiles& files, RunOptions& options) {
  const std::uint64_t frames = files.frames().value_or(1);
  ChainRun work{.frames = frames,
                .fill = [&files](TensorList& inputs) { files.fill(inputs); },
                .take = [&files](const TensorList& outputs) { files.take(outputs); },
                .progress = frame_progress(request.chain, frames),
                .options = {.inputs = files.input_names(),
                            .outputs = files.output_names(),
                            .retries = options.generator.retries,
                            .repeat = options.repeat},
                .runtime = options.device.runtime_options()};
  if (!files.output_names().empty()) return work;
  if (options.repeat > 1) {
    work.options.outputs.reset();
  } else {
    log_warning("no output is kept; add --output NAME=FILE");
  }
  return work;
}

}  // namespace

int run_graph(RunOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  const GraphRequest request(options);
  check_paths(request, options);
  GraphFiles files(request, options);
  std::optional<OutputFile> page;
  if (!options.page.empty()) page.emplace(options.page);
  GraphReport report{.load_time = std::chrono::steady_clock::now() - started,
                     .repeat = options.repeat};

  const RunDevice device(options, request.chain.stages().front().package);
  report.device = device.get()->capabilities().name;
  report.stages = request.chain.run(device.get(), work_for(request, files, options));
  report.outputs = files.commit();
  device.finish();
  report.comparisons = files.comparisons();
  if (page) {
    page->write(report.page());
    page->commit();
  }
  report.print(options.json);
  return report.passed() ? 0 : kMismatchStatus;
}

}  // namespace calrt::tools
