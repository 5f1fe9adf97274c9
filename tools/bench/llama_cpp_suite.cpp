// The reference device against a llama.cpp that was built for this machine, on the same files.
#include <algorithm>
#include <iterator>
#include <optional>

#include <nlohmann/json.hpp>

#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/system.h"
#include "bench/workloads.h"
#include "calrt/device/registry.h"
#include "calrt/llm/generator.h"
#include "common/console.h"
#include "files/temporary_folder.h"
#include "json/json.h"
#include "pack/pack.h"
#include "support/fail.h"
#include "support/thread_count.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr int kRaceRounds = 3;
constexpr std::uint32_t kRaceDecodeSteps = 64;

struct Race {
  std::string_view name;
  std::string_view title;
  std::string_view file;
  std::uint32_t prompt = 512;
  double prefill_target = 1.2;
  std::optional<double> decode_target = 1.2;
  bool reads_all_weights = false;  ///< For each token, which a mixture of experts does not.
};

constexpr Race kRaces[] = {
    {.name = "smol_bf16",
     .title = "SmolLM2 bf16",
     .file = "SmolLM2-135M-Instruct-BF16.gguf",
     .reads_all_weights = true},
    {.name = "smol_bf16_long",
     .title = "SmolLM2 bf16",
     .file = "SmolLM2-135M-Instruct-BF16.gguf",
     .prompt = 4096,
     .decode_target = std::nullopt},
    {.name = "smol_q8_0",
     .title = "SmolLM2 Q8_0",
     .file = "SmolLM2-135M-Instruct-Q8_0.gguf",
     .reads_all_weights = true},
    {.name = "smol_q4_k_m",
     .title = "SmolLM2 Q4_K_M",
     .file = "SmolLM2-135M-Instruct-Q4_K_M.gguf",
     .prefill_target = 1,
     .decode_target = 1},
    {.name = "granite_bf16",
     .title = "Granite bf16",
     .file = "granite-3.1-1b-a400m-instruct-BF16.gguf"},
    {.name = "granite_q8_0",
     .title = "Granite Q8_0",
     .file = "granite-3.1-1b-a400m-instruct-Q8_0.gguf"},
};

// Flash attention helps its prefill and slows its decode, so each figure is the better of the two.
// The first, short prompt brings the weights into its memory.
constexpr const char* kLlamaCppScript = R"(
import json, sys
from time import perf_counter as now
import llama_cpp
task = json.loads(sys.argv[2])
prompt, steps = task["prompt"], task["steps"]
result = {"name": "llama-cpp-python " + llama_cpp.__version__, "prefill": 0, "decode": 0}
for flash in (False, True):
    model = llama_cpp.Llama(sys.argv[1], n_ctx=len(prompt) + steps, n_threads=task["threads"],
                            n_threads_batch=task["threads"], flash_attn=flash, verbose=False)
    model.eval(prompt[:64])
    model.reset()
    begin = now()
    model.eval(prompt)
    middle = now()
    for token in prompt[:steps]:
        model.eval([token])
    result["decode"] = max(result["decode"], steps / (now() - middle))
    result["prefill"] = max(result["prefill"], len(prompt) / (middle - begin))
    model.close()
result["build"] = llama_cpp.llama_print_system_info().decode()
with open(sys.argv[3], "w") as file:
    json.dump(result, file)
)";

BenchResults run_race(const Race& race, const SuiteInputs& inputs) {
  const std::size_t threads = default_thread_count();
  const TemporaryFolder folder("calrt-bench");
  const std::filesystem::path file = inputs.gguf_models / race.file;
  const PackSummary packed = pack({.source = file, .out = folder.path() / "package"});
  Executor executor(load_calbin(folder.path() / "package"),
                    open_device(fmt::format("reference:threads={}", threads)));
  GenerationRequest request;
  request.prompt = make_prompt(race.prompt, packed.vocabulary);
  request.max_new_tokens = kRaceDecodeSteps + 1;
  executor.forward(0, std::span(request.prompt).first(64)).argmax();
  const Json task{{"prompt", request.prompt}, {"steps", kRaceDecodeSteps}, {"threads", threads}};

  GenerationStats ours;
  Json theirs;
  const Trial our_turn = [&] {
    executor.reset_sequence(0);
    ours = Generator(executor).generate(request).stats;
    return ours.prefill_tokens_per_second();
  };
  const Trial their_turn = [&] {
    const std::filesystem::path answer = folder.path() / "answer.json";
    run_baseline({inputs.llama_cpp, "-c", kLlamaCppScript, file, dump_json(task), answer});
    const JsonDocument document = JsonDocument::load(answer, 1 << 20);
    theirs = document.root().value();
    return theirs.at("prefill").get<double>();
  };
  const std::vector<double> rates = medians(
      {our_turn, [&] { return ours.decode_tokens_per_second(); },
       [&] { return race.reads_all_weights ? streaming_rate(packed.weight_bytes, threads) : 0; },
       their_turn, [&] { return theirs.at("decode").get<double>(); }},
      kRaceRounds);

  const auto result = [&](std::string_view what, std::string_view link, double our_rate,
                          double their_rate, std::optional<double> target) {
    return BenchResult{
        .name = fmt::format("{}_{}", race.name, what),
        .title = fmt::format("{}, {} {} {}", race.title, what, link, race.prompt),
        .value = our_rate,
        .unit = "tokens/s",
        .baseline = "llama.cpp",
        .baseline_value = their_rate,
        .target = {.at_least = target},
        .baseline_build = fmt::format("{}, {}; {}", theirs.value("name", ""),
                                      count_of(threads, "thread"), theirs.value("build", ""))};
  };
  BenchResults results{result("prefill", "of", rates[0], rates[3], race.prefill_target),
                       result("decode", "after", rates[1], rates[4], race.decode_target)};
  if (race.reads_all_weights) {
    BenchResult& against_memory =
        results.emplace_back(result("decode", "after", rates[1], rates[2], 0.8));
    against_memory.name += "_vs_read";
    against_memory.baseline = "streaming its weights";
    against_memory.baseline_build.clear();
  }
  return results;
}

}  // namespace

BenchResults llama_cpp_suite(const SuiteInputs& inputs) {
  BenchResults results;
  for (const Race& race : kRaces) {
    if (!std::filesystem::exists(inputs.gguf_models / race.file)) {
      print_aside(fmt::format("  Left out, since the folder lacks it: {}\n", race.file));
      continue;
    }
    print_aside(fmt::format("  {}, {} tokens\n", race.title, race.prompt));
    std::ranges::move(run_race(race, inputs), std::back_inserter(results));
  }
  if (results.empty()) {
    fail(ErrorCode::Usage, "{} has none of the GGUF files; tools/scripts/bench.sh llama makes them",
         quote(inputs.gguf_models.string()));
  }
  return results;
}

}  // namespace calrt::tools
