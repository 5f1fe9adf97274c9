// The packages in testdata/ are defined here. CALRT_REMAKE_TESTDATA=1 writes them again.
#include <cstdlib>
#include <map>

#include "calrt/device/package_builder.h"
#include "calrt/llm/model_plan.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

PackageSpec qwen3_shaped() {
  PackageSpec spec = to_package_spec({.vocabulary = 151'936,
                                      .context_length = 40'960,
                                      .prefill_chunk = 128,
                                      .chips = 2,
                                      .prefill_logits = {.tiled = true},
                                      .weight_bytes = 1024});
  GraphSpec by_embeddings = spec.graphs[0];
  by_embeddings.name = "qwen3_prefill";
  by_embeddings.inputs[0] = {"inputs[0]", {1, 128, 2048}, DataType::Bf16};
  spec.graphs[0].name = "qwen3_prefill_by_ids";
  spec.graphs[1].name = "qwen3_decode";
  spec.graphs.push_back(by_embeddings);
  return spec;
}

std::map<std::string, PackageSpec> testdata_specs() {
  return {{"qwen3-shaped", qwen3_shaped()},
          {"small-llm",
           to_package_spec(
               {.kv_rows = 4, .row_per_token = true, .rewindable = true, .weight_bytes = 1024})},
          {"two-inputs",
           {.graphs = {{.name = "blend",
                        .inputs = {{"left", {4, 8}}, {"right", {4, 8}}},
                        .outputs = {{"sum", {4, 8}}, {"mask", {4, 8}, DataType::U8}}}},
            .weight_bytes = 1024}}};
}

std::map<std::string, std::string> files_below(const std::filesystem::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(folder)] = read_file(entry);
  }
  return files;
}

TEST_CASE("testdata is what the builder makes today") {
  for (const auto& entry : testdata_specs()) {
    const std::filesystem::path folder = source_path("testdata") / entry.first;
    if (std::getenv("CALRT_REMAKE_TESTDATA") != nullptr) build_package(folder, entry.second);
    const Scratch scratch;
    build_package(scratch.path(), entry.second);
    INFO(entry.first, " is stale; testdata/README.md says how to remake it");
    CHECK(files_below(folder) == files_below(scratch.path()));
    CHECK(check_calbin(load_calbin(folder)).empty());
  }
}

TEST_CASE("testdata plans as its README says") {
  const Calbin qwen = load_calbin(source_path("testdata/qwen3-shaped"));
  const ModelPlan plan = plan_model(qwen).plan.value();
  CHECK(qwen.chips().count() == 2);
  CHECK(qwen.settings == Settings{});
  CHECK(plan.prefill.model == "qwen3_prefill_by_ids");
  CHECK(plan.decode.model == "qwen3_decode");
  CHECK(plan.vocabulary_size == 151'936);
  CHECK(plan.maximum_sequence_length == 40'960);
  CHECK(plan.prefill_chunk == 128);
  CHECK(plan.prefill.contract.logits.tiled);
  CHECK_FALSE(plan.decode.contract.logits.tiled);

  const ModelPlan small = plan_model(load_calbin(source_path("testdata/small-llm"))).plan.value();
  CHECK(small.vocabulary_size == 1000);
  CHECK(small.maximum_sequence_length == 256);
  CHECK(small.prefill_chunk == 16);
  CHECK(small.kv_rows == 4);

  CHECK_FALSE(plan_model(load_calbin(source_path("testdata/two-inputs"))).plan);
}

}  // namespace
}  // namespace calrt::test
