#include "broken_device.h"
#include "calls/call_text.h"
#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "outcomes.h"
#include "package/describe.h"

namespace calrt::test {
namespace {

ConformancePackage planned(const Calbin& package) {
  const ModelPlan plan = plan_model(package).plan.value();
  ConformancePackage result{package, {{plan.prefill.model, plan.prefill.contract}}};
  if (plan.decode.model != plan.prefill.model) {
    result.language_graphs.push_back({plan.decode.model, plan.decode.contract});
  }
  return result;
}

}  // namespace

TEST_CASE("the fake passes, and its capabilities decide what is skipped") {
  const Scratch scratch;
  const ConformancePackage package = write_conformance_package(scratch.path());
  const std::pair<FakeOptions, std::string> cases[] = {
      {{}, "kept-weights "},
      {{.discard_weights = true}, "kept-weights "},
      {{.strided_read = false, .copy = false},
       "strided-read copy copy-across output-access kept-weights "},
      {{.keeps_kv = false}, "chunking decode kv-rows batch reset-row rewind kept-weights "},
  };
  for (const auto& [options, skipped] : cases) {
    FakeDevice device(options);
    CHECK(expect_conformance(device, package) == skipped);
  }
}

TEST_CASE("the synthetic package's contracts are those that the planner finds") {
  const Scratch scratch;
  const ConformancePackage package = write_conformance_package(scratch.path());
  const ConformancePackage expected = planned(package.calbin);
  const auto text_of = [&](const ConformanceGraph& graph) {
    const GraphDescription description = describe_graph(
        package.calbin, *package.calbin.find_submodel(graph.submodel), graph.contract);
    return call_text(&description);
  };
  for (const std::size_t i : {0, 1}) {
    CHECK(text_of(package.language_graphs.at(i)) == text_of(expected.language_graphs.at(i)));
  }
}

TEST_CASE("the suite follows a package of any shape") {
  const std::pair<LanguagePackageSpec, std::string> cases[] = {
      {{.vocabulary = 50, .kv_rows = 2, .graphs = LanguageGraphs::DecodeOnly},
       "row-per-token chunking rewind "},
      {{.vocabulary = 50, .kv_rows = 2, .graphs = LanguageGraphs::Forward, .rewindable = true},
       "row-per-token "},
      {{.vocabulary = 50,
        .token_type = DataType::I64,
        .shared_slots = true,
        .untyped_output = true},
       "job-order row-per-token kv-rows batch reset-row rewind "},
      {{.vocabulary = 50,
        .context_length = 4,
        .prefill_chunk = 4,
        .kv_rows = 2,
        .row_per_token = true},
       "job-order decode kv-rows batch reset-row rewind "},
      {{.samples_on_device = true},
       "logits slots job-order row-per-token output-access chunking decode kv-rows batch reset-row "
       "rewind attach reset "},
  };
  for (const auto& [spec, skipped] : cases) {
    const Scratch scratch;
    FakeDevice device;
    CHECK(expect_conformance(device, planned(build_language_package(scratch.path(), spec))) ==
          "chiplets copy-across plain-graph " + skipped + "kept-weights ");
  }
}

TEST_CASE("a forgotten history shows in a decode-only package too") {
  const Scratch scratch;
  FakeDevice device({.logits = [](std::span<const Token> history, std::span<float> logits) {
    logits[history.back()] = 8;
  }});
  const Calbin package =
      build_language_package(scratch.path(), {.graphs = LanguageGraphs::DecodeOnly});
  CHECK(checks_that(CheckStatus::Failed, check_conformance(device, planned(package))) == "logits ");
}

TEST_CASE("logits may differ by the tolerance and no more") {
  const Scratch scratch;
  const ConformancePackage package = write_conformance_package(scratch.path());
  FakeDevice device(
      {.logits = [calls = 0](std::span<const Token> history, std::span<float> logits) mutable {
        for (std::size_t i = 0; i < history.size(); ++i) logits[history[i]] += 1;
        logits[0] = 8 + 0.0625F * static_cast<float>(++calls % 3);
      }});
  CHECK(checks_that(CheckStatus::Failed, check_conformance(device, package)).empty());
  CHECK_CONTAINS(
      checks_that(CheckStatus::Failed, check_conformance(device, package, {.tolerance = 0.001})),
      "slots");
}

TEST_CASE("one failed job fails one check, and the device is set up again for the next") {
  const Scratch scratch;
  FakeDevice device({.faults = {{FakeFault::Kind::Unplug, 4}}});
  std::vector<CheckResult> reported;
  const auto results = check_conformance(
      device, write_conformance_package(scratch.path()),
      {.on_result = [&](const CheckResult& result) { reported.push_back(result); }});
  CHECK(checks_that(CheckStatus::Failed, results) == "logits ");
  CHECK(checks_that(CheckStatus::Passed, reported) == checks_that(CheckStatus::Passed, results));
}

TEST_CASE("nothing passes on a device that refuses the package") {
  const Scratch scratch;
  BrokenDevice device;
  device.on_load = [](const GraphDescription&) -> GraphId {
    throw Error(ErrorCode::Unsupported, "not my image");
  };
  const auto results = check_conformance(device, write_conformance_package(scratch.path()));
  CHECK(results.at(0).detail == "unsupported: not my image");
  CHECK(checks_that(CheckStatus::Failed, results) == "deploy ");
  CHECK(checks_that(CheckStatus::Passed, results).empty());
}

TEST_CASE("a broken package is not blamed on the device") {
  const Scratch scratch;
  const ConformancePackage package = write_conformance_package(scratch.path());
  scratch.write("param_blk1.bin", "short");
  FakeDevice device;
  CHECK_ERROR(check_conformance(device, package), BadPackage, "param_blk1.bin");
}

}  // namespace calrt::test
