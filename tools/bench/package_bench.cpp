#include "bench/package_bench.h"

#include <algorithm>
#include <numeric>

#include "bench/measure.h"
#include "bench/workloads.h"
#include "calrt/llm/generator.h"
#include "common/console.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kDefaultPromptTokens = 128;

BenchResults deployment_results(const Runtime& runtime) {
  if (!runtime.capabilities().hardware) {
    print_aside(fmt::format("These figures are of the {} device, and not of an NPU.\n",
                            printable(runtime.capabilities().name)));
  }
  const RuntimeStats& stats = runtime.stats();
  const double seconds = to_seconds(stats.deploy_time);
  BenchResults results{{"deploy_time", "deploy time", seconds * kMillisecondsPerSecond, "ms"}};
  if (stats.bytes_deployed > 0) {
    results.push_back({"deploy_speed", "deploy speed, " + format_bytes(stats.bytes_deployed),
                       static_cast<double>(stats.bytes_deployed) / 1e9 / seconds, "GB/s"});
  }
  return results;
}

void add_percentiles(BenchResults& results, const std::string& name, const std::string& title,
                     const std::vector<double>& seconds) {
  for (const int percent : {50, 90, 99}) {
    results.push_back({fmt::format("{}_p{}", name, percent),
                       fmt::format("{}, {}th percentile", title, percent),
                       percentile(seconds, percent / 100.0) * kMillisecondsPerSecond, "ms"});
  }
}

BenchResults measure_language_model(Executor executor, const PackageWork& work) {
  BenchResults results = deployment_results(executor.runtime());
  const std::uint32_t length = work.prompt_tokens.value_or(
      std::clamp(executor.context_length() / 2, 1U, kDefaultPromptTokens));
  const GenerationRequest request{.prompt = make_prompt(length, *executor.plan().vocabulary_size),
                                  .max_new_tokens = work.jobs + 1};

  std::vector<double> job_seconds;
  std::optional<Trace::Clock::time_point> previous;
  const auto on_piece = [&](const Piece& piece) {
    const auto now = Trace::Clock::now();
    if (piece.token && previous) job_seconds.push_back(to_seconds(now - *previous));
    previous = now;
  };
  // A fault should end the measurement, and not hide in it.
  Generator generator(executor, {}, {.retries = 0});
  const GenerationStats stats = generator.generate(request, {.on_piece = on_piece}).stats;

  results.push_back({"time_to_first_token",
                     "time to first token, after " + count_of(length, "token"),
                     to_seconds(stats.time_to_first_token) * kMillisecondsPerSecond, "ms"});
  results.push_back({"prefill_speed", "prefill", stats.prefill_tokens_per_second(), "tokens/s"});
  if (!job_seconds.empty()) {
    results.push_back({"decode_speed", "decode, " + count_of(job_seconds.size(), "job"),
                       stats.decode_tokens_per_second(), "tokens/s"});
    add_percentiles(results, "job", "decode job", job_seconds);
  }
  results.push_back(
      {"host_share", "time outside the device's calls",
       100 * to_seconds(stats.host_time()) / to_seconds(stats.host_time() + stats.device_time),
       "%"});
  return results;
}

/// The time of each job, from writing its inputs, all zero, to having read its outputs.
std::vector<double> time_jobs(Runtime& runtime, const Submodel& graph, std::uint32_t jobs) {
  runtime.load(graph.name);
  std::vector<TensorBuffer> buffers;
  std::vector<Input> inputs;
  buffers.reserve(graph.inputs.size());  // The inputs refer to them.
  for (const Tensor& tensor : graph.inputs) {
    inputs.emplace_back(tensor.name,
                        buffers.emplace_back(runtime.make_input(graph.name, tensor.name)));
  }
  std::vector<double> seconds(jobs);
  for (double& time : seconds) {
    time = wall_seconds([&] {
      const Job job = runtime.submit(graph.name, inputs);
      job.wait();
      for (const Tensor& tensor : graph.outputs) job.read(tensor.name);
    });
  }
  return seconds;
}

BenchResults measure_graphs(Runtime runtime, const PackageWork& work) {
  BenchResults results = deployment_results(runtime);
  for (const Submodel& graph : runtime.package().submodels) {
    const std::vector<double> seconds = time_jobs(runtime, graph, work.jobs);
    results.push_back({graph.name + "/job_speed", graph.name + ": " + count_of(work.jobs, "job"),
                       work.jobs / std::accumulate(seconds.begin(), seconds.end(), 0.0), "jobs/s"});
    add_percentiles(results, graph.name + "/job", graph.name + ": job", seconds);
  }
  return results;
}

}  // namespace

BenchResults measure_package(Calbin package, std::shared_ptr<DeviceIo> device,
                             const ExecutorOptions& options, const PackageWork& work) {
  const PlanResult planned = plan_model(package, options.overrides);
  throw_if_errors(planned.findings);
  BenchResults results =
      planned.plan ? measure_language_model({std::move(package), std::move(device), options}, work)
                   : measure_graphs({std::move(package), std::move(device), options.runtime}, work);
  results.push_back({"peak_host_memory", "peak host memory",
                     static_cast<double>(peak_host_memory()) / kMebibyte, "MiB"});
  return results;
}

}  // namespace calrt::tools
