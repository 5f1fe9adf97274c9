#include <map>

#include "bench/baseline_sampler.h"
#include "bench/measure.h"
#include "bench/result.h"
#include "bench/suites.h"
#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "json/json.h"

namespace calrt::test {
namespace {

struct Figure {
  double value = 0;
  std::string baseline;
};

/// Runs calrt-bench and checks the shape of its JSON.
std::map<std::string, Figure> bench(std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  const Outcome outcome = run("calrt-bench", arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.out);
  const JsonDocument document = JsonDocument::parse(outcome.out, "stdout");
  std::map<std::string, Figure> figures;
  for (const JsonField& result : document.root().at("results").elements()) {
    Figure figure{result.at("value").as_number()};
    CHECK(figure.value > 0);
    CHECK(!result.at("unit").as_string().empty());
    if (const auto baseline = result.find("baseline")) {
      figure.baseline = baseline->as_string();
      CHECK(result.at("baseline_value").as_number() > 0);
    }
    CHECK(figures.emplace(result.at("name").as_string(), figure).second);
  }
  return figures;
}

TEST_CASE("the quick suites have their fixed names, and say what their baseline is") {
  auto figures = bench({});
  for (const char* name : {"greedy", "top_k", "top_p", "temperature"}) {
    CHECK(figures[name].baseline ==
          (tools::baseline_is_llama_cpp() ? "llama.cpp" : "plain scalar sampler"));
  }
  CHECK(figures["greedy_vs_read"].baseline == "plain read");
  CHECK(figures["decode_step"].baseline == "memcpy of the row");
}

TEST_CASE("a prompt costs one row of reads, or one row block") {
  auto figures = bench({"--suite", "reads"});
  CHECK(figures.size() == 2);
  CHECK(figures["prompt_bytes_strided"].value == 151'936 * 2);
  CHECK(figures["prompt_bytes_unstrided"].value == 151'936 * 2 * 16);
}

TEST_CASE("with Qwen3's template, follow-ups wait only for what is new, and no answer changes") {
  const auto qwen3 = source_path("../shared/models/qwen3");
  if (!std::filesystem::exists(qwen3))
    return report_skip("Qwen3's files are not in ../shared/models");
  // The suite counts tokens and jobs on a clock of its own, and fails if an answer differs.
  std::size_t targets = 0;
  for (const tools::BenchResult& result : tools::conversations_suite({.chat_model = qwen3})) {
    if (!result.meets_target()) continue;
    ++targets;
    CHECK_MESSAGE(*result.meets_target(), result.title, ": ", result.ratio());
  }
  CHECK(targets == 16 + 12);
}

TEST_CASE("any package can be measured") {
  const Scratch scratch;
  build_language_package(scratch / "language", {.context_length = 32});
  auto figures = bench({scratch / "language", "--device", "fake"});
  for (const std::string name : {"deploy_speed", "time_to_first_token", "prefill_speed",
                                 "decode_speed", "job_p50", "job_p99", "peak_host_memory"}) {
    CHECK_MESSAGE(figures.contains(name), name);
  }

  build_package(scratch / "other", {.graphs = {{"scale", {{"in", {4}}}, {{"out", {4}}}}}});
  figures = bench({scratch / "other", "--device", "fake", "--jobs", "3"});
  CHECK(figures.contains("scale/job_speed"));
  CHECK(figures.at("scale/job_p50").value <= figures.at("scale/job_p99").value);

  CHECK(run("calrt-bench", {scratch / "language", "--device", "fake:fault=error@3"}).status == 3);
}

TEST_CASE("options that would be ignored are refused") {
  const std::pair<std::vector<std::string>, std::string_view> cases[] = {
      {{"--suite", "fastest"}, "choose from sampler"},
      {{"--suite", "all"}, "--packed-model"},
      {{"--device", "fake"}, "give its folder"},
      {{"folder", "--suite", "step"}, "leave the package's folder out"}};
  for (const auto& entry : cases) {
    const Outcome outcome = run("calrt-bench", entry.first);
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, entry.second);
  }
}

TEST_CASE("the table says which targets are missed") {
  CHECK(tools::to_markdown({{"a", "fast", 2, "us", "peer", 101, true, {.at_least = 50}},
                            {"b", "slow", 4.5, "us", "read", 2, false, {.at_most = 1.5}},
                            {"c", "alone", 7, "ms"}}) ==
        "| Measure | Value   | Against      | Ratio         | Target               |\n"
        "| ------- | ------- | ------------ | ------------- | -------------------- |\n"
        "| fast    | 2 us    | peer: 101 us | 50.5x as fast | at least 50x: met    |\n"
        "| slow    | 4.50 us | read: 2 us   | 2.25x         | at most 1.5x: MISSED |\n"
        "| alone   | 7 ms    |              |               |                      |\n");
}

TEST_CASE("how a peer was built is said once, below the table") {
  const tools::BenchResult result{
      .value = 2, .baseline = "peer", .baseline_value = 1, .baseline_build = "built for AVX2"};
  const std::string table = tools::to_markdown({result, result});
  CHECK(table.ends_with("|\n\npeer is built for AVX2\n"));
}

TEST_CASE("a percentile is the sample of that rank") {
  CHECK(tools::percentile({5, 1, 4, 2, 3}, 0.5) == 3);
  CHECK(tools::percentile({5, 1, 4, 2, 3}, 0.99) == 5);
  CHECK(tools::percentile({7}, 0) == 7);
}

}  // namespace
}  // namespace calrt::test
