#include <algorithm>

#include "bench/measure.h"
#include "bench/scaling_workloads.h"
#include "bench/suites.h"
#include "calrt/llm/constraint.h"
#include "common/console.h"
#include "files/temporary_folder.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr int kScalingRounds = 5;
constexpr std::size_t kScalingFactor = 10;
/// Less growth than this is the allocator's noise, and a ratio of two such means nothing.
constexpr double kLeastMebibytes = 0.5;

struct ScalingCase {
  std::string_view name;
  std::size_t size;  ///< The smaller one.
  std::string_view unit;
  ScaledWork (*prepare)(const ScaledInput&);
  bool needs_xgrammar = false;
};

constexpr ScalingCase kScalingCases[] = {{"prompt", 40'000, "tokens", prompt_work},
                                         {"manifest", 9'000, "tensors", manifest_work},
                                         {"text", 1'000'000, "bytes", text_work},
                                         {"penalties", 4096, "tokens", penalties_work},
                                         {"schema", 100, "properties", schema_work, true},
                                         {"constrained", 2000, "tokens", constrained_work, true},
                                         {"reply", 100, "calls", calls_work},
                                         {"argument", 10'000, "bytes", argument_work},
                                         {"chat", 1000, "messages", chat_work},
                                         {"truncation", 1000, "messages", truncation_work},
                                         {"scoring", 1000, "tokens", scoring_work},
                                         {"perplexity", 10'000, "bytes", perplexity_work},
                                         {"npy", 100, "frames", npy_work},
                                         {"comparison", 1'000'000, "elements", comparison_work},
                                         {"gguf", 25'000, "tokens", gguf_work}};

void add_scaling(BenchResults& results, const ScalingCase& scaled, const Tokenizer& tokenizer) {
  const TemporaryFolder small_folder("calrt-bench");
  const TemporaryFolder large_folder("calrt-bench");
  const std::size_t size = scaled.size * kScalingFactor;
  const ScaledWork small = scaled.prepare({scaled.size, small_folder.path(), tokenizer});
  const ScaledWork large = scaled.prepare({size, large_folder.path(), tokenizer});
  const auto add = [&](std::string_view what, const std::string& measured_in, const auto& measure) {
    const std::vector<double> figures =
        medians({[&] { return measure(large); }, [&] { return measure(small); }}, kScalingRounds);
    results.push_back(
        {.name = fmt::format("scaling_{}_{}", scaled.name, what),
         .title = fmt::format("{} of {} {}: {}", scaled.name, size, scaled.unit, what),
         .value = figures[0],
         .unit = measured_in,
         .baseline = "a tenth of it",
         .baseline_value = figures[1],
         .target = {.at_most = 12}});
  };
  // Both start from a trimmed heap. Otherwise only the larger input would pay for fresh pages.
  add("time", "ms", [](const ScaledWork& work) {
    double seconds = 0;
    memory_use([&] { seconds = cpu_seconds(work); });
    return seconds * kMillisecondsPerSecond;
  });
  add("memory", "MiB", [](const ScaledWork& work) {
    const MemoryUse memory = memory_use(work);
    return std::max((memory.peak - memory.before) / kMebibyte, kLeastMebibytes);
  });
}

}  // namespace

BenchResults scaling_suite(const SuiteInputs& inputs) {
  const Tokenizer tokenizer = Tokenizer::load(inputs.model);
  BenchResults results;
  for (const ScalingCase& scaled : kScalingCases) {
    if (scaled.needs_xgrammar && !Constraint::is_available()) {
      print_aside(fmt::format("{} is left out: this build has no XGrammar\n", scaled.name));
    } else {
      add_scaling(results, scaled, tokenizer);
    }
  }
  return results;
}

}  // namespace calrt::tools
