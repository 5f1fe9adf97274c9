#include <utility>

#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/workloads.h"
#include "calrt/device/fake.h"
#include "calrt/llm/generator.h"
#include "files/temporary_folder.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr int kScalingRounds = 5;
constexpr std::size_t kScalingFactor = 10;

/// Prepares an input of some size, and returns the work on it that is to be measured.
using Workload = std::function<std::function<void()>(std::size_t size)>;

void add_scaling(BenchResults& results, const std::string& name, std::size_t size,
                 std::string_view unit, const Workload& prepare) {
  const std::function<void()> small = prepare(size);
  const std::function<void()> large = prepare(size * kScalingFactor);
  const auto add = [&](std::string_view what, const std::string& measured_in, const auto& measure) {
    const std::vector<double> figures =
        medians({[&] { return measure(large); }, [&] { return measure(small); }}, kScalingRounds);
    results.push_back(
        {.name = fmt::format("scaling_{}_{}", name, what),
         .title = fmt::format("{} of {} {}: {}", name, size * kScalingFactor, unit, what),
         .value = figures[0],
         .unit = measured_in,
         .baseline = "a tenth of it",
         .baseline_value = figures[1],
         .target = {.at_most = 12}});
  };
  // Both start from a trimmed heap. Otherwise only the larger input would pay for fresh pages.
  add("time", "ms", [](const std::function<void()>& work) {
    double seconds = 0;
    memory_use([&] { seconds = cpu_seconds(work); });
    return seconds * kMillisecondsPerSecond;
  });
  add("memory", "MiB", [](const std::function<void()>& work) {
    const MemoryUse memory = memory_use(work);
    return (memory.peak - memory.before) / kMebibyte;
  });
}

std::function<void()> prompt_work(const std::filesystem::path& folder, std::size_t tokens) {
  LanguagePackageSpec spec = qwen_shaped_spec();
  spec.context_length = static_cast<std::uint32_t>(tokens + 1);
  return [package = build_language_package(folder, spec),
          prompt = make_prompt(tokens, kBenchVocabulary)] {
    Executor executor(package, std::make_shared<FakeDevice>());
    Generator(executor).generate({.prompt = prompt});
  };
}

std::function<void()> manifest_work(const std::filesystem::path& folder, std::size_t tensors) {
  GraphSpec graph{.name = "wide"};
  for (std::size_t i = 0; i < tensors / 2; ++i) {
    graph.inputs.push_back({fmt::format("in_{}", i), {16}});
    graph.outputs.push_back({fmt::format("out_{}", i), {16}});
  }
  build_package(folder, {.graphs = {graph}});
  return [folder] {
    const Calbin package = load_calbin(folder);
    check_calbin(package);
    plan_model(package);
  };
}

// The best token moves on at each step, so that every generated token is a new one to penalise.
void sample_with_penalties(AlignedBytes& row, std::size_t tokens) {
  Sampler sampler({.temperature = 0.8F,
                   .top_k = 40,
                   .repetition_penalty = 1.1F,
                   .presence_penalty = 0.2F,
                   .frequency_penalty = 0.2F,
                   .seed = 1});
  const std::span logits(reinterpret_cast<Bf16*>(row.data()), kBenchVocabulary);
  for (std::size_t step = 0; step < tokens; ++step) {
    Bf16& best = logits[step * 7919 % kBenchVocabulary];
    const Bf16 usual = std::exchange(best, Bf16::from_float(30));
    sampler.sample(LogitsView(logits));
    best = usual;
  }
}

}  // namespace

BenchResults scaling_suite(const SuiteInputs& inputs) {
  const TemporaryFolder folder("calrt-bench");
  const Tokenizer tokenizer = Tokenizer::load(inputs.model);
  const auto place = [&](std::string_view name, std::size_t size) {
    return folder.path() / fmt::format("{}-{}", name, size);
  };
  BenchResults results;
  add_scaling(results, "prompt", 40'000, "tokens",
              [&](std::size_t size) { return prompt_work(place("prompt", size), size); });
  add_scaling(results, "manifest", 9'000, "tensors",
              [&](std::size_t size) { return manifest_work(place("manifest", size), size); });
  add_scaling(results, "text", 1'000'000, "bytes", [&](std::size_t size) {
    return [&tokenizer, text = make_mixed_text(tokenizer, size)] { tokenizer.encode(text); };
  });
  AlignedBytes row = make_logits(1, 0);
  add_scaling(results, "penalties", 4096, "tokens",
              [&](std::size_t size) { return [&row, size] { sample_with_penalties(row, size); }; });
  return results;
}

}  // namespace calrt::tools
