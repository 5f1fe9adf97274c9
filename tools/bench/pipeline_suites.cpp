#include <array>

#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/workloads.h"
#include "calrt/device/fake.h"
#include "calrt/llm/executor.h"
#include "files/temporary_folder.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kBusyJobs = 200;
constexpr int kBusyRounds = 3;

BenchResult bytes_for_prompt(const Calbin& package, bool strided) {
  Executor executor(package, std::make_shared<FakeDevice>(FakeOptions{.strided_read = strided}));
  executor.forward(0, make_prompt(5000, kBenchVocabulary));
  return {.name = strided ? "prompt_bytes_strided" : "prompt_bytes_unstrided",
          .title = strided ? "read for a 5,000-token prompt" : "the same, no strided reads",
          .value = static_cast<double>(executor.runtime().stats().read.bytes),
          .unit = "B",
          .baseline = strided ? "one row" : "one row block",
          .baseline_value = static_cast<double>(kBenchRowBytes * (strided ? 1 : kTileRows)),
          .target = {1, 1}};
}

void run_long_prefill(Executor& executor) {
  const std::size_t length = kBusyJobs * executor.plan().prefill_chunk;
  executor.forward(0, make_prompt(length, kBenchVocabulary)).argmax();
}

// While one sequence's job runs, the other's logits are read and its next token is chosen.
void run_two_sequences(Executor& executor) {
  std::array<std::optional<Step>, 2> steps;
  for (std::size_t job = 0; job < kBusyJobs; ++job) {
    std::optional<Step>& step = steps[job % 2];
    const DecodeToken next{.sequence = job % 2, .token = step ? step->logits().argmax() : 1};
    step = executor.begin_decode({&next, 1});
  }
  for (const std::optional<Step>& step : steps) step->logits().argmax();
}

// The same jobs through the blocking call: the device idles while each row crosses the link.
void run_two_sequences_blocking(Executor& executor) {
  std::array<Token, 2> tokens{1, 1};
  for (std::size_t job = 0; job < kBusyJobs; ++job) {
    Token& token = tokens[job % 2];
    token = executor.forward(job % 2, {&token, 1}).argmax();
  }
}

struct BusyCase {
  std::string name;
  std::string title;
  void (*work)(Executor&);
  bool overlap;
};

BenchResult measure_busy(const Calbin& package, const BusyCase& entry) {
  const Trial trial = [&] {
    const auto device = std::make_shared<FakeDevice>(FakeOptions{.job_ms = 5, .link_mbps = 400});
    Executor executor(package, device, {.runtime = {.overlap = entry.overlap}});
    const double wall = wall_seconds([&] { entry.work(executor); });
    return 100 * to_seconds(device->busy_time()) / wall;
  };
  return {.name = entry.name,
          .title = "device busy (modelled): " + entry.title,
          .value = medians({trial}, kBusyRounds).front(),
          .unit = "%",
          .baseline = "wall time",
          .baseline_value = 100,
          .target = entry.overlap ? Target{.at_least = 0.98} : Target{}};
}

}  // namespace

BenchResults reads_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  const Calbin package = build_language_package(folder.path(), qwen_shaped_spec());
  return {bytes_for_prompt(package, true), bytes_for_prompt(package, false)};
}

BenchResults busy_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  LanguagePackageSpec spec = qwen_shaped_spec();
  spec.kv_rows = 2;
  const Calbin package = build_language_package(folder.path(), spec);
  const BusyCase cases[] = {
      {"busy_prefill", "long prefill", run_long_prefill, true},
      {"busy_prefill_no_overlap", "long prefill, overlap off", run_long_prefill, false},
      {"busy_turns", "two sequences", run_two_sequences, true},
      {"busy_turns_no_overlap", "two sequences, overlap off", run_two_sequences, false},
      {"busy_turns_blocking", "two sequences, blocking", run_two_sequences_blocking, false}};
  BenchResults results;
  for (const BusyCase& entry : cases) results.push_back(measure_busy(package, entry));
  return results;
}

}  // namespace calrt::tools
