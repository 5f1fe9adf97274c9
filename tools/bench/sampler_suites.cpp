#include <cstring>

#include "bench/baseline_sampler.h"
#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/workloads.h"

namespace calrt::tools {
namespace {

constexpr int kSamplerRounds = 8;
/// Trials go through this many different rows, so that no branch predictor learns the answer.
constexpr int kDistinctRows = 16;

struct SamplerCase {
  std::string name;
  std::string title;
  SamplingOptions options;
  std::optional<double> speedup;  ///< The target, against llama.cpp.
};

const SamplingOptions kTopKOptions{
    .temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .min_p = 0.05F, .seed = 1};

std::vector<SamplerCase> sampler_cases() {
  return {{"greedy", "greedy", {}, 50},
          {"top_k", "top-k 40, top-p, min-p, temperature", kTopKOptions, 20},
          {"top_p", "top-p 0.9", {.temperature = 1, .top_p = 0.9F, .seed = 1}, 20},
          {"temperature", "temperature 0.8", {.temperature = 0.8F, .seed = 1}, 30}};
}

/// Gives the row for the next trial, in the state of cache that the suite is about.
using RowSource = std::function<LogitsView()>;

RowSource cached_flat_rows(int peaks = 8) {
  std::vector<AlignedBytes> rows;
  for (int seed = 0; seed < kDistinctRows; ++seed) rows.push_back(make_logits(seed, peaks));
  return [rows = std::move(rows), turn = 0U]() mutable {
    const std::span<const std::byte> row = rows[turn++ % rows.size()];
    read_plainly(row);
    return LogitsView(row, {.vocabulary = kBenchVocabulary, .width = kBenchVocabulary});
  };
}

// The rows lie in 64 row blocks, 311 MB, and a cache line's turn comes again after 311 MB of
// others.
RowSource cold_tiled_rows() {
  constexpr std::uint32_t kBlocks = 64;
  const LogitsLayout layout{.tiled = true,
                            .vocabulary = kBenchVocabulary,
                            .width = kBenchVocabulary,
                            .rows = kBlocks * kTileRows};
  AlignedBytes tensor(layout.rows * kBenchRowBytes);
  for (std::uint32_t block = 0; block < kBlocks; ++block) {
    AlignedBytes flat = make_logits(block);
    std::byte* to = &tensor[layout.offset_of(block * kTileRows, 0)];
    for (std::size_t run = 0; run < kBenchRowBytes; run += kTileRowBytes) {
      for (std::uint32_t row = 0; row < kTileRows; ++row, to += kTileRowBytes) {
        std::memcpy(to, &flat[run], kTileRowBytes);
      }
    }
  }
  return [tensor = std::move(tensor), layout, turn = 0U]() mutable {
    ++turn;
    const std::uint32_t row_in_block = turn / kBlocks * 2 % kTileRows;  // Two share a cache line.
    return LogitsView(tensor, layout, turn % kBlocks * kTileRows + row_in_block);
  };
}

Trial row_trial(const RowSource& rows, std::function<void(const LogitsView&)> work) {
  return [&rows, work = std::move(work)] {
    const LogitsView logits = rows();
    // The wall clock is the finer, but it runs on while another program has the processor.
    double wall = 0;
    const double cpu = cpu_seconds([&] { wall = wall_seconds([&] { work(logits); }); });
    return std::min(wall, cpu) * kMicrosecondsPerSecond;
  };
}

Trial sampler_trial(const RowSource& rows, const SamplingOptions& options,
                    std::span<const Token> prompt = {}) {
  return row_trial(rows, [sampler = std::make_shared<Sampler>(options, prompt)](
                             const LogitsView& logits) { sampler->sample(logits); });
}

/// Fills in the value and the baseline's value.
BenchResult race(BenchResult result, const Trial& ours, const Trial& baseline,
                 int rounds = kSamplerRounds) {
  const std::vector<double> times = medians({ours, baseline}, rounds, kDistinctRows);
  result.unit = "us";
  result.value = times[0];
  result.baseline_value = times[1];
  return result;
}

BenchResult race_baseline(const SamplerCase& entry, const RowSource& rows,
                          int rounds = kSamplerRounds) {
  const bool llama_cpp = baseline_is_llama_cpp();
  return race({.name = entry.name,
               .title = entry.title,
               .baseline = llama_cpp ? "llama.cpp" : "plain scalar sampler",
               .as_speedup = true,
               .target = {.at_least = llama_cpp ? entry.speedup : std::nullopt},
               .baseline_build = baseline_sampler_build()},
              sampler_trial(rows, entry.options),
              row_trial(rows, make_baseline_sampler(entry.options)), rounds);
}

BenchResult race_plain_read(const RowSource& rows) {
  const auto read = [](const LogitsView& logits) { read_plainly({logits.data(), kBenchRowBytes}); };
  return race({.name = "greedy_vs_read",
               .title = "greedy",
               .baseline = "plain read",
               .target = {.at_most = 1.5}},
              sampler_trial(rows, {}), row_trial(rows, read), 10 * kSamplerRounds);
}

BenchResult race_penalties(const RowSource& rows) {
  SamplingOptions options = kTopKOptions;
  options.repetition_penalty = 1.1F;
  options.presence_penalty = options.frequency_penalty = 0.2F;
  for (Token token = 0; token < 100; ++token) options.logit_bias.push_back({token * 1500, -1});
  return race({.name = "penalties",
               .title = "top-k case, penalties on 1,000 tokens, 100 biases",
               .baseline = "without them"},
              sampler_trial(rows, options, make_prompt(1000, kBenchVocabulary)),
              sampler_trial(rows, kTopKOptions));
}

}  // namespace

BenchResults sampler_suite(const SuiteInputs&) {
  const RowSource rows = cached_flat_rows();
  BenchResults results;
  for (const SamplerCase& entry : sampler_cases()) results.push_back(race_baseline(entry, rows));
  results.insert(results.begin() + 1, race_plain_read(rows));
  // The sampler's worst case: no token stands out, so no block can be passed over.
  const RowSource level_rows = cached_flat_rows(0);
  for (const SamplerCase& entry : sampler_cases()) {
    if (entry.options.temperature == 0 || entry.options.top_k != 0) continue;
    results.push_back(
        race_baseline({"level_" + entry.name, "no peaks: " + entry.title, entry.options},
                      level_rows, kSamplerRounds / 4));
  }
  results.push_back(race_penalties(rows));
  return results;
}

BenchResults tiled_suite(const SuiteInputs&) {
  const RowSource rows = cold_tiled_rows();
  BenchResults results;
  for (const SamplerCase& entry : sampler_cases()) {
    results.push_back(
        race_baseline({"tiled_" + entry.name, "cold tiled: " + entry.title, entry.options}, rows));
  }
  return results;
}

}  // namespace calrt::tools
