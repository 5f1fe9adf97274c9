#include <algorithm>

#include <fmt/format.h>

#include "calrt/llm/model_plan.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "support/checked.h"

namespace calrt::test {
namespace {

using Shape = std::vector<std::uint64_t>;

Tensor tensor_of(std::string name, Shape shape, DataType type) {
  static std::uint64_t next_address = 0;
  const std::uint64_t size = checked_product(element_size(type), shape).value_or(0);
  const std::uint64_t ping = next_address += 1ULL << 32;
  return {std::move(name),
          std::move(shape),
          type,
          std::string(to_string(type)),
          {ping, ping + (1ULL << 31)},
          size,
          7};
}

Submodel graph_of(std::string name, std::uint64_t words = 8, Shape logits = {1, 1, 100},
                  std::uint32_t csr_rows = 1) {
  Submodel graph{.name = std::move(name),
                 .inputs = {tensor_of("inputs[0]", {1, words}, DataType::I32),
                            tensor_of("inputs[1]", {1, words}, DataType::I32)},
                 .outputs = {tensor_of("outputs[0]", std::move(logits), DataType::Bf16)}};
  for (std::uint32_t row = 0; row < csr_rows; ++row) {
    graph.csrs.push_back({fmt::format("cur_seq_len[{}]", row), 0x100 + 4 * row});
    graph.csrs.push_back({fmt::format("past_kv_cur_seq_len[{}]", row), 0x200 + 4 * row});
  }
  return graph;
}

Calbin package_of(std::vector<Submodel> graphs) {
  std::ranges::sort(graphs, {}, &Submodel::name);
  return {.root = "/nonexistent",
          .batch_size = 1,
          .max_sequence_length = 64,
          .submodels = std::move(graphs)};
}

/// Submodel 0 is "decode" and submodel 1 "prefill".
Calbin two_graphs() { return package_of({graph_of("decode", 1), graph_of("prefill")}); }

std::string codes_of(const PlanResult& result) {
  std::string codes;
  for (const Finding& finding : result.findings) {
    codes += fmt::format("{}{} {}", codes.empty() ? "" : ", ", to_string(finding.severity),
                         finding.code);
  }
  return codes;
}

}  // namespace

TEST_CASE("graphs are chosen by name, then by smodel_type") {
  struct Case {
    std::vector<std::pair<std::string, std::string>> graphs;
    std::string prefill, decode;
    GraphPhase prefill_phase;
  };
  using enum GraphPhase;
  for (const Case& test : std::vector<Case>{
           {{{"m_PreFill", ""}, {"m_DECODE", ""}}, "m_PreFill", "m_DECODE", Prefill},
           {{{"a_prefill", ""}, {"z_prefill_by_ids", ""}, {"decode", ""}},
            "z_prefill_by_ids",
            "decode",
            Prefill},
           {{{"b_prefill", ""}, {"a_prefill", ""}, {"decode", ""}}, "a_prefill", "decode", Prefill},
           {{{"a_decode_prefill", ""}, {"b_decode", ""}}, "a_decode_prefill", "b_decode", Prefill},
           {{{"a", "llm_decode"}, {"b", "llm_prefill"}}, "b", "a", Prefill},
           {{{"prefill", "llm_decode"}, {"step", "llm_decode"}}, "prefill", "step", Prefill},
           {{{"forward", "llm_decode"}}, "forward", "forward", Both},
           {{{"tiny", "llm_decode"}}, "tiny", "tiny", Decode}}) {
    std::vector<Submodel> graphs;
    for (const auto& [name, type] : test.graphs) graphs.emplace_back(graph_of(name)).type = type;
    const ModelPlan plan = runnable_plan(package_of(graphs));
    CHECK(plan.prefill.model == test.prefill);
    CHECK(plan.decode.model == test.decode);
    CHECK(plan.prefill.contract.phase == test.prefill_phase);
    CHECK(plan.prefill_chunk == (test.prefill_phase == Decode ? 1 : 8));
  }
}

TEST_CASE("flags win over calrt.json, which wins over the names") {
  Calbin package =
      package_of({graph_of("decode"), graph_of("prefill"), graph_of("x"), graph_of("y")});
  package.settings = {.prefill_model = "x", .vocabulary_size = 90};
  CHECK(runnable_plan(package).prefill.model == "x");
  CHECK_CONTAINS(runnable_plan(package).prefill.reason, "prefill_model");
  const ModelPlan plan = runnable_plan(package, {.prefill_model = "y"});
  CHECK(plan.prefill.model == "y");
  CHECK(plan.vocabulary_size == 90);
  CHECK(plan.decode.contract.logits.width == 100);
}

TEST_CASE("tensors are found by name, in any order") {
  Calbin package = two_graphs();
  for (Submodel& graph : package.submodels) {
    graph.inputs[0].name = "in_pos";
    graph.inputs[1].name = "input_ids";
    graph.outputs.push_back(tensor_of("logits", {1, 1, 50}, DataType::F32));
    graph.outputs[0].name = "hidden";
  }
  const LanguageContract contract = runnable_plan(package).decode.contract;
  CHECK(contract.tokens_input == 1);
  CHECK(contract.positions_input == 0);
  CHECK(contract.logits_output == 1);
  CHECK(contract.logits.type == DataType::F32);
  CHECK(contract.logits.vocabulary == 50);
}

TEST_CASE("each breach of the contract has its finding") {
  const std::vector<std::pair<std::string, std::function<void(Calbin&)>>> cases = {
      {"note not_a_language_model",
       [](Calbin& p) {
         for (auto& g : p.submodels) g.inputs.pop_back();
       }},
      {"error no_decode_graph", [](Calbin& p) { p.submodels.erase(p.submodels.begin()); }},
      {"error unknown_graph", [](Calbin& p) { p.settings.decode_model = "nope"; }},
      {"error zero_limit", [](Calbin& p) { p.max_sequence_length = 0; }},
      {"error zero_limit", [](Calbin& p) { p.batch_size = 0; }},
      {"error missing_csr", [](Calbin& p) { p.submodels[1].csrs.pop_back(); }},
      {"error missing_role", [](Calbin& p) { p.submodels[1].inputs.pop_back(); }},
      {"error missing_role", [](Calbin& p) { p.submodels[0].outputs.clear(); }},
      {"error wrong_role_type", [](Calbin& p) { p.submodels[0].inputs[0].type = DataType::F32; }},
      {"error empty_role_tensor", [](Calbin& p) { p.submodels[0].inputs[1].byte_size = 3; }},
      {"error shared_role, error shared_role",
       [](Calbin& p) { p.settings.positions_input = "inputs[0]"; }},
      {"error wrong_logits_type",
       [](Calbin& p) { p.submodels[0].outputs[0].type = DataType::F16; }},
      {"error wrong_logits_shape",
       [](Calbin& p) {
         p.submodels[0].outputs[0].shape = {1, 1, 1, 1, 9};
       }},
      {"error wrong_logits_shape",
       [](Calbin& p) {
         p.submodels[0].outputs[0].shape = {1ULL << 40, 1ULL << 40, 9};
       }},
      {"error logits_too_small", [](Calbin& p) { p.submodels[0].outputs[0].byte_size = 199; }},
      {"error vocabulary_mismatch", [](Calbin& p) { p.submodels[0].outputs[0].shape[2] = 99; }},
      {"error vocabulary_too_large, error vocabulary_too_large",
       [](Calbin& p) { p.settings.vocabulary_size = 101; }},
      {"error wrong_vocabulary", [](Calbin& p) { p.settings.vocabulary_size = 0; }}};
  const std::string documented = read_file(source_path("docs/findings.md"));
  for (const auto& test : cases) {
    Calbin package = two_graphs();
    test.second(package);
    const PlanResult result = plan_model(package);
    REQUIRE(codes_of(result) == test.first);
    CHECK_FALSE(result.plan);
    CHECK_CONTAINS(documented, result.findings[0].code);
    CHECK_ERROR(runnable_plan(package), BadPackage, result.findings[0].remedy);
  }
}

TEST_CASE("a tiled output gives the width, and bounds the chunk by its rows") {
  Calbin package =
      package_of({graph_of("decode", 1, {1, 1, 112}), graph_of("prefill", 40, {2, 7, 16, 16})});
  ModelPlan plan = runnable_plan(package);
  CHECK(plan.vocabulary_size == 7 * 16);
  CHECK(plan.prefill_chunk == 2 * 16);
  CHECK(plan.prefill.contract.logits.row_per_token);

  package.submodels[1].outputs[0] = tensor_of("outputs[0]", {3, 14, 16, 8}, DataType::F32);
  plan = runnable_plan(package);
  CHECK(plan.vocabulary_size == 14 * 8);
  CHECK(plan.prefill_chunk == 40);
}

TEST_CASE("a flat output of several rows is ambiguous until calrt.json decides") {
  const Calbin package = package_of({graph_of("decode", 1), graph_of("prefill", 8, {1, 4, 100})});
  CHECK(codes_of(plan_model(package)) == "warning ambiguous_logits_rows");
  CHECK(runnable_plan(package).prefill_chunk == 8);
  CHECK(codes_of(plan_model(package, {.row_per_token = false})).empty());
  CHECK(runnable_plan(package, {.row_per_token = true}).prefill_chunk == 4);
}

TEST_CASE("an untyped output takes its vocabulary from a flag, then from config.json") {
  const Scratch scratch;
  Calbin package = package_of({graph_of("decode")});
  package.root = scratch.path();
  package.submodels[0].outputs[0] = tensor_of("out", {300}, DataType::U32);
  CHECK(codes_of(plan_model(package)) == "note unstated_vocabulary");
  CHECK_FALSE(plan_model(package).plan->vocabulary_size);
  CHECK_ERROR(runnable_plan(package), BadPackage, "--vocab");

  scratch.write("config.json", "{");
  CHECK(codes_of(plan_model(package)) == "warning unreadable_config, note unstated_vocabulary");
  scratch.write("config.json", "\xEF\xBB\xBF{\r\n\"vocab_size\": 512}");
  CHECK(runnable_plan(package).vocabulary_size == 512);
  CHECK(runnable_plan(package, {.vocabulary_size = 600}).vocabulary_size == 600);
  CHECK_ERROR(runnable_plan(package, {.logits_type = DataType::F32}), BadPackage,
              "room for 300 f32");
}

TEST_CASE("a KV row is usable only where everything has room for it") {
  const auto rows = [](std::uint32_t prefill_csrs, std::uint32_t decode_csrs, std::uint64_t words,
                       std::uint64_t logits_rows) {
    Calbin package = package_of({graph_of("decode", words, {logits_rows, 2, 100}, decode_csrs),
                                 graph_of("prefill", 8, {1, 1, 100}, prefill_csrs)});
    package.batch_size = 4;
    return runnable_plan(package).kv_rows;
  };
  CHECK(rows(5, 5, 5, 5) == 4);
  CHECK(rows(1, 4, 4, 4) == 1);
  CHECK(rows(4, 2, 4, 4) == 2);
  CHECK(rows(4, 4, 3, 4) == 3);
  CHECK(rows(4, 4, 4, 2) == 2);
}

TEST_CASE("jobs overlap only if no ping tensor touches a pong tensor of either graph") {
  Calbin package = two_graphs();
  CHECK(runnable_plan(package).jobs_can_overlap);
  Tensor& logits = package.submodels[1].outputs[0];
  package.submodels[0].inputs[0].addresses[1] = logits.addresses[0] + logits.byte_size;
  CHECK(runnable_plan(package).jobs_can_overlap);
  --package.submodels[0].inputs[0].addresses[1];
  CHECK_FALSE(runnable_plan(package).jobs_can_overlap);
}

TEST_CASE("the Qwen-shaped package plans as the real one did") {
  const ModelPlan plan = runnable_plan(load_calbin(source_path("testdata/qwen3-shaped")));
  CHECK(plan.vocabulary_size == 151936);
  CHECK(plan.maximum_sequence_length == 40960);
  CHECK_CONTAINS(plan.prefill.model, "by_ids");
  CHECK(plan.prefill.contract.logits.tiled);
  CHECK_FALSE(plan.decode.contract.logits.tiled);
}

TEST_CASE("a graph that only the order of names chooses gets a warning") {
  for (const auto& [copy, key] :
       {std::pair{"Copy of decode", "decode_model"}, {"prefill (1)", "prefill_model"}}) {
    const Calbin package = package_of({graph_of("decode"), graph_of("prefill"), graph_of(copy)});
    const PlanResult result = plan_model(package);
    REQUIRE(codes_of(result) == "warning ambiguous_graph");
    CHECK_CONTAINS(result.findings[0].message, copy);
    CHECK_CONTAINS(result.findings[0].remedy, key);
    CHECK(result.plan.has_value());
    CHECK(plan_model(package, {.prefill_model = "prefill", .decode_model = "decode"})
              .findings.empty());
  }
  // Here a rule chooses.
  CHECK(
      plan_model(package_of({graph_of("decode"), graph_of("prefill"), graph_of("prefill_by_ids")}))
          .findings.empty());
}

TEST_CASE("a view says what untyped logits hold") {
  Calbin package = package_of({graph_of("decode", 1)});
  package.submodels[0].outputs = {tensor_of("out", {100}, DataType::U32)};
  CHECK(codes_of(plan_model(package)) == "note unstated_vocabulary");
  set_tensor_view(package, "out", parse_tensor_view("1x90xf32"));
  CHECK(runnable_plan(package).vocabulary_size == 90);
  CHECK(runnable_plan(package).decode.contract.logits.type == DataType::F32);
  set_tensor_view(package, "out", parse_tensor_view("90xf32@8"));
  CHECK(codes_of(plan_model(package)) == "error wrong_logits_shape");
  set_tensor_view(package, "out", parse_tensor_view("90xint8"));
  CHECK(codes_of(plan_model(package)) == "error wrong_logits_type");
}

}  // namespace calrt::test
