#include <numeric>

#include <fmt/format.h>

#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/workloads.h"
#include "calrt/device/fake.h"
#include "calrt/llm/engine.h"
#include "files/temporary_folder.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr double kJobMs = 5;
constexpr std::uint32_t kBusyTokens = 100;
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

struct BusyCase {
  std::string name;
  std::string title;
  const Calbin& package;
  std::uint32_t streams = 0;     ///< Each of kBusyTokens tokens.
  bool has_long_prompt = false;  ///< Of as many chunks.
  bool overlap = true;
};

BenchResult measure_busy(const BusyCase& entry, double link_mbps) {
  double limit = 0;
  const Trial trial = [&] {
    const auto device =
        std::make_shared<FakeDevice>(FakeOptions{.job_ms = kJobMs, .link_mbps = link_mbps});
    Engine engine(entry.package, {device}, {},
                  {.executor = {.runtime = {.overlap = entry.overlap}}});
    std::vector<GenerationRequest> requests(entry.streams,
                                            {.prompt = {1, 2}, .max_new_tokens = kBusyTokens});
    if (entry.has_long_prompt) {
      const std::size_t length = std::size_t{kBusyTokens} * engine.plan().prefill_chunk;
      requests.push_back({.prompt = make_prompt(length, kBenchVocabulary), .max_new_tokens = 1});
    }
    const double wall = wall_seconds([&] {
      std::vector<Stream> streams;
      for (GenerationRequest& request : requests)
        streams.push_back(engine.submit(std::move(request)));
      for (const Stream& stream : streams) stream.result();
    });
    // A decode job needs the token before it, so its logits cross the link while the device idles,
    // unless a chunk of a prompt can run meanwhile.
    const double rows_in_the_way = entry.has_long_prompt ? 1 : kBusyTokens * entry.streams;
    const double busy = to_seconds(device->busy_time());
    limit = 100 * busy / (busy + rows_in_the_way * kBenchRowBytes / (link_mbps * 1e6));
    return 100 * busy / wall;
  };
  const double share = medians({trial}, kBusyRounds).front();
  return {.name = link_mbps == 400 ? entry.name : fmt::format("{}_{}", entry.name, link_mbps),
          .title = fmt::format("device busy (modelled), {} MB/s: {}", link_mbps, entry.title),
          .value = share,
          .unit = "%",
          .baseline = "the link's limit",
          .baseline_value = limit,
          .target = entry.overlap ? Target{.at_least = 0.98} : Target{}};
}

BenchResult measure_drafts(const Calbin& package, double prefill_ms, double least_speedup) {
  std::vector<Token> passage(500);
  std::iota(passage.begin(), passage.end(), 100);
  GenerationRequest request{.prompt = passage, .max_new_tokens = 500};
  request.prompt.push_back(1);
  const auto copying = [&](std::uint32_t speculate) -> Trial {
    return [&, speculate] {
      const FakeOptions fake{
          .script = {{{1}, passage}}, .job_ms = kJobMs, .prefill_ms = prefill_ms};
      Engine engine(package, {std::make_shared<FakeDevice>(fake)}, {}, {.speculate = speculate});
      return wall_seconds([&] {
        if (engine.submit(request).result().tokens == passage) return;
        fail(ErrorCode::Internal, "the passage was not copied");
      });
    };
  };
  const std::vector<double> times = medians({copying(8), copying(0)}, kBusyRounds);
  return {.name = fmt::format("drafts_prefill_{}", prefill_ms),
          .title = fmt::format("copying with drafts (modelled), prefill_ms={}", prefill_ms),
          .value = times[0],
          .unit = "s",
          .baseline = "no speculation",
          .baseline_value = times[1],
          .as_speedup = true,
          .target = {.at_least = least_speedup}};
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
  spec.kv_rows = 4;
  const Calbin two_graphs = build_language_package(folder.path() / "two-graphs", spec);
  const Calbin vendor = build_language_package(folder.path() / "vendor", vendor_shaped_spec());
  const BusyCase cases[] = {
      {"busy_vendor", "vendor-shaped, one stream", vendor, 1},
      {"busy_turns_blocking", "one stream", two_graphs, 1},
      {"busy_batch", "four streams", two_graphs, 4},
      {"busy_prefill", "a long prompt", two_graphs, 0, true},
      {"busy_prefill_no_overlap", "a long prompt, overlap off", two_graphs, 0, true, false},
      {"busy_turns", "a prompt and three streams", two_graphs, 3, true},
      {"busy_turns_no_overlap", "a prompt and three streams, overlap off", two_graphs, 3, true,
       false}};
  BenchResults results;
  for (const double link_mbps : {1600, 400}) {
    for (const BusyCase& entry : cases) results.push_back(measure_busy(entry, link_mbps));
  }
  return results;
}

BenchResults drafts_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  LanguagePackageSpec spec = qwen_shaped_spec();
  spec.rewindable = true;
  const Calbin package = build_language_package(folder.path(), spec);
  return {measure_drafts(package, 7, 4), measure_drafts(package, 100, 0.87)};
}

}  // namespace calrt::tools
