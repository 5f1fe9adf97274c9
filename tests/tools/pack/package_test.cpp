// What a package holds. tests/device/reference runs them.

#include <fmt/format.h>

#include "calrt/device/registry.h"
#include "calrt/llm/model_plan.h"
#include "json/json.h"
#include "model_copy.h"

namespace calrt::test {
namespace {

void check_no_warning(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    INFO(to_string(finding));
    CHECK(finding.severity == Severity::Note);
  }
}

void check_tensors_apart(const Calbin& package) {
  std::vector<AddressRange> ranges;
  for (const Submodel& graph : package.submodels) {
    for (const auto* tensors : {&graph.inputs, &graph.outputs}) {
      for (const Tensor& tensor : *tensors) {
        for (const Slot slot : {Slot::Ping, Slot::Pong}) {
          for (const AddressRange& other : ranges) CHECK_FALSE(other.overlaps(tensor.range(slot)));
          ranges.push_back(tensor.range(slot));
        }
      }
    }
  }
  CHECK(ranges.size() == 12);
}

TEST_CASE("a package is clean and plans as its options say") {
  const tools::PackOptions cases[] = {
      {},
      {.max_sequence_length = 100, .batch = 1, .prefill_chunk = 1, .tiled = false},
      {.batch = 17, .prefill_chunk = 21, .chips = 2, .logits_type = DataType::Bf16},
      {.batch = 256,
       .prefill_chunk = 256,
       .chips = 24,
       .tiled = false,
       .logits_type = DataType::Bf16},
  };
  for (const tools::PackOptions& options : cases) {
    CAPTURE(options.batch);
    const ModelCopy model("qwen3");
    model.pack(options);
    const Calbin package = load_calbin(model.out);
    check_no_warning(check_calbin(package));
    check_tensors_apart(package);
    CHECK(DeviceRegistry::builtin().default_uri(package) == "reference");
    CHECK(package.chips().count() == options.chips);

    const PlanResult result = plan_model(package);
    check_no_warning(result.findings);
    REQUIRE(result.plan);
    CHECK(result.plan->vocabulary_size == 67);
    CHECK(result.plan->maximum_sequence_length == options.max_sequence_length.value_or(256));
    CHECK(result.plan->kv_rows == options.batch);
    CHECK(result.plan->prefill_chunk == options.prefill_chunk);
    CHECK(result.plan->jobs_can_overlap);
    const LanguageContract& prefill = result.plan->prefill.contract;
    CHECK(prefill.rewindable);
    CHECK(prefill.logits.row_per_token == options.tiled);
    CHECK(prefill.logits.type == options.logits_type);
    CHECK(result.plan->decode.contract.logits.tiled == options.tiled);
  }
}

TEST_CASE("a chunk is no longer than the context") {
  CHECK(ModelCopy("qwen2").pack({.max_sequence_length = 10}).prefill_chunk == 10);
}

TEST_CASE("weights are spread over the chiplets, not repeated") {
  const std::uint64_t whole = ModelCopy("llama").pack().weight_bytes;
  const ModelCopy model("llama");
  CHECK(model.pack({.chips = 3}).weight_bytes == whole);
  for (const int chip : {0, 1, 2}) {
    CHECK(std::filesystem::file_size(model.out / fmt::format("param_blk{}.bin", chip)) > whole / 4);
  }
  CHECK_ERROR(ModelCopy("qwen3").pack({.chips = 25}), Usage, "--chips", "24 tensors");
}

TEST_CASE("packing twice gives the same bytes") {
  const ModelCopy first("qwen2");
  const ModelCopy second("qwen2");
  first.pack({.chips = 2});
  second.pack({.chips = 2});
  for (const auto& entry : std::filesystem::recursive_directory_iterator(first.out)) {
    if (!entry.is_regular_file()) continue;
    CHECK(read_file(entry) == read_file(second.out / entry.path().lexically_relative(first.out)));
  }
}

TEST_CASE("the tokenizer, the chat template and the configuration come along") {
  const ModelCopy model("llama");
  for (const std::string name :
       {"tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "README.md"}) {
    write_file(model.source / name, "\"the source's " + name + '"');
  }
  CHECK(model.pack().has_tokenizer);
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "chat_template.jinja",
                           "config.json", "generation_config.json"}) {
    CHECK(read_file(model.out / name) == read_file(model.source / name));
  }
  CHECK_FALSE(names_in(model.out).contains("README.md"));

  SUBCASE("--tokenizer takes the place of the source's, but not of its configuration") {
    model.scratch.write("other/config.json", "{}");
    const auto other = model.scratch.write("other/tokenizer.json", "[]").parent_path();
    model.pack({.tokenizer = other, .force = true});
    CHECK(read_file(model.out / "tokenizer.json") == "[]");
    CHECK(read_file(model.out / "config.json") == read_file(model.source / "config.json"));
    CHECK_FALSE(names_in(model.out).contains("chat_template.jinja"));
  }
  SUBCASE("one that is cut short does not replace a package") {
    write_file(model.source / "tokenizer.json", R"({"model": {"voc)");
    CHECK_ERROR(model.pack({.force = true}), BadInput, "tokenizer.json:1: not valid JSON");
    CHECK_CONTAINS(read_file(model.out / "tokenizer.json"), "the source's");
  }
  SUBCASE("--tokenizer must have one") {
    CHECK_ERROR(model.pack({.tokenizer = model.scratch.path()}), BadInput, "no tokenizer.json");
  }
}

TEST_CASE("a GGUF file's end ids and chat template come along") {
  const Scratch scratch;
  tools::PackOptions options{.source = small_model("qwen3-f16.gguf"), .out = scratch / "out"};
  const auto generation_config = [&] {
    const auto document = JsonDocument::load(options.out / "generation_config.json", 1000);
    return dump_json(document.root().value());
  };
  SUBCASE("alone") {
    CHECK_FALSE(tools::pack(options).has_tokenizer);
    CHECK(generation_config() == R"({"bos_token_id":1,"eos_token_id":[2,5]})");
    CHECK(read_file(options.out / "chat_template.jinja") == "{{ messages[0].content }}");
  }
  SUBCASE("with what the tokenizer's folder says") {
    options.tokenizer = scratch.write("text/tokenizer.json", "{}").parent_path();
    scratch.write("text/tokenizer_config.json", R"({"chat_template": "its own"})");
    scratch.write("text/generation_config.json",
                  R"({"top_k":20,"eos_token_id":[9,2],"bos_token_id":0})");
    CHECK(tools::pack(options).has_tokenizer);
    CHECK(generation_config() == R"({"top_k":20,"eos_token_id":[2,5,9],"bos_token_id":0})");
    CHECK_FALSE(names_in(options.out).contains("chat_template.jinja"));
  }
}

}  // namespace
}  // namespace calrt::test
