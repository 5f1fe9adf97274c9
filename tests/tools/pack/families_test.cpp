// How each family's config.json and tensors are read.

#include <array>

#include "calrt/llm/model_text.h"
#include "model_copy.h"
#include "pack/layout.h"
#include "pack/readers/safetensors.h"
#include "package/manifest_writer.h"

namespace calrt::test {
namespace {

tools::SourceModel describe_text(const std::string& config) {
  const auto document = JsonDocument::parse(config, "config.json");
  return tools::describe_source(document.root());
}

/// A small model of the families, with settings that take the place of its text model's.
std::string config_with(std::string_view name, std::string_view settings) {
  std::string config = read_file(small_model("families") / name / "config.json");
  const std::size_t vision = config.find(R"("vision_config")");
  return config.insert(config.rfind('}', vision), ", " + std::string(settings));
}

std::vector<std::uint32_t> windows_of(const std::string& config) {
  std::vector<std::uint32_t> windows;
  for (const LayerShape& layer : describe_text(config).shape.layers)
    windows.push_back(layer.window);
  return windows;
}

TEST_CASE("what a family's model would compute differently is refused by name") {
  const std::array<std::string_view, 3> cases[] = {
      {"gemma3", R"("use_bidirectional_attention": true)", "text_config.use_bidirectional"},
      {"gemma3", R"("attn_logit_softcapping": 50)", "attn_logit_softcapping"},
      {"gemma3", R"("hidden_activation": "gelu")", "gelu"},
      {"gemma3", R"("quantization_config": {})", "quantization_config"},
      {"gemma3", R"("rope_parameters": {"rope_theta": 5})", "rope_parameters.rope_theta"},
      {"gemma3", R"("layer_types": ["full_attention", "linear_attention"])", "linear_attention"},
      {"gemma4", R"("use_bidirectional_attention": "all")", "later tokens"},
      {"gemma4", R"("vocab_size_per_layer_input": 50)", "vocab_size_per_layer_input"},
      {"gemma4-moe", R"("per_layer_config": {"1": {"skip": ["mlp"]}})", "skip"},
      {"llama3", R"("partial_rotary_factor": 0.5)", "part of a head"},
      {"llama3", R"("head_dim": 4000000000)", "over 1024"},
      {"granite-moe", R"("model_type": "granitemoehybrid")", "granitemoehybrid"},
  };
  for (const auto& entry : cases) {
    check_error([&] { describe_text(config_with(entry[0], entry[1])); }, ErrorCode::Unsupported,
                {"config.json", entry[2]}, __FILE__, __LINE__);
  }
}

TEST_CASE("a family's settings that make no sense are refused") {
  const std::array<std::string_view, 3> cases[] = {
      {"llama3", R"("rope_scaling": {"rope_type": "yarn"})", "'factor' is missing"},
      {"llama3", R"("rope_scaling": {"rope_type": "llama3", "factor": 8})", "low_freq_factor"},
      {"llama3", R"("rope_scaling": {"rope_type": "linear", "factor": 0})", "rope_scaling.factor"},
      {"mistral", R"("sliding_window": 0)", "sliding_window"},
      {"gemma3", R"("layer_types": ["full_attention"])", "1 type for 2 layers"},
      {"gemma4", R"("num_kv_shared_layers": 4)", "leaves layer 1 no keys"},
      {"gemma4-moe", R"("per_layer_config": {"2": {"head_dim": 4}})", "no layer"},
      {"granite", R"("attention_multiplier": 0)", "attention_multiplier"},
      {"granite-moe", R"("num_experts_per_tok": 6)", "experts for a token is 6"},
      {"qwen3-moe", R"("num_local_experts": 5000)", "number of experts"},
  };
  for (const auto& entry : cases) {
    check_error([&] { describe_text(config_with(entry[0], entry[1])); }, ErrorCode::BadInput,
                {"config.json", entry[2]}, __FILE__, __LINE__);
  }
}

TEST_CASE("a window that is null is none, and one that is absent is the family's") {
  using Windows = std::vector<std::uint32_t>;
  CHECK(windows_of(config_with("mistral", R"("sliding_window": null)")) == Windows{0, 0});
  CHECK(windows_of(replaced(config_with("mistral", R"("a": 0)"), "sliding_window", "b")) ==
        Windows{4096, 4096});
  CHECK(windows_of(
            config_with("mistral", R"("layer_types": ["full_attention", "sliding_attention"])")) ==
        Windows{0, 37});
  CHECK(windows_of(config_with("qwen2-yarn", R"("use_sliding_window": false)")) == Windows{0, 0});
  CHECK(windows_of(config_with("mistral", R"("model_type": "ministral")")) == Windows{37, 37});
}

TEST_CASE("YaRN's scale may be stated, and its factor follow from the contexts") {
  const auto rope_with = [](const std::string& settings) {
    const std::string yarn =
        R"("rope_scaling": {"type": "yarn", "original_max_position_embeddings": 16, )";
    return describe_text(config_with("qwen2-yarn", yarn + settings + "}")).shape.layers[0].rope;
  };
  CHECK(rope_with(R"("factor": 4, "attention_factor": 1.5)").scale == 1.5);
  CHECK(rope_with(R"("factor": null)") == rope_with(R"("factor": 16)"));
}

TEST_CASE("YaRN lengthens the context") {
  for (const auto& [stated, context] : {std::pair{"20", 64U}, {"100", 100U}}) {
    const std::string setting = std::string(R"("max_position_embeddings": )") + stated;
    CHECK(describe_text(config_with("qwen2-yarn", setting)).context_length == context);
  }
}

TEST_CASE("Gemma 3's sizes may be left out, as its makers do") {
  const ModelShape shape = describe_text(R"({"model_type": "gemma3", "text_config": {
      "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34,
      "sliding_window": 1024, "rope_scaling": {"factor": 8.0, "rope_type": "linear"}}})")
                               .shape;
  CHECK(shape.vocabulary == 262'208);
  CHECK(shape.tied);
  CHECK(shape.layers[4].window == 1024);
  CHECK(shape.layers[4].rope == Rope{.base = 1e4});
  CHECK(shape.layers[5].window == 0);
  CHECK(shape.layers[5].rope == Rope{.base = 1e6, .divisors = std::vector<float>(128, 8)});
}

TEST_CASE("experts' tensors must all be there, alike, and no more") {
  const auto folder = small_model("families/qwen3-moe");
  const auto config = JsonDocument::load(folder / "config.json", 1U << 20);
  auto tensors = tools::read_safetensors_folder(folder);
  const auto read = [&] { tools::model_from_config(config.root(), tensors, folder); };
  const std::string last = "model.layers.1.mlp.experts.3.up_proj.weight";
  SUBCASE("one is missing") {
    tensors.erase(last);
    CHECK_ERROR(read(), BadInput, last);
  }
  SUBCASE("one has another type") {
    tensors.at(last).type = "F16";
    CHECK_ERROR(read(), Unsupported, last, "BF16");
  }
  SUBCASE("one has another shape") {
    std::swap(tensors.at(last).shape[0], tensors.at(last).shape[1]);
    CHECK_ERROR(read(), BadInput, last, "[7,12]");
  }
  SUBCASE("a shared expert is left over") {
    tensors["model.layers.1.mlp.shared_expert.up_proj.weight"] = tensors.at(last);
    CHECK_ERROR(read(), Unsupported, "shared_expert");
  }
}

TEST_CASE("a packed Gemma has its tokenizer, template and end ids") {
  const auto chat_template = published_template("trl/gemma3.jinja");
  if (!chat_template) return;
  const ModelCopy model("families/gemma3");
  std::filesystem::copy_file(*chat_template, model.source / "chat_template.jinja");
  std::filesystem::copy_file(source_path("testdata/tokenizers/gemma.json"),
                             model.source / "tokenizer.json");
  write_file(model.source / "tokenizer_config.json", R"({"bos_token": "<bos>"})");
  model.edit("config.json", "{", R"({"eos_token_id": [2, 6],)");
  model.pack();
  const ModelText text = ModelText::load(load_calbin(model.out));
  CHECK(text.end_ids == std::vector<Token>{2, 6});
  const auto request = text.request_for_chat(std::array{ChatMessage{"user", "Hi there"}});
  CHECK(text.tokenizer->decode(request.prompt, false) ==
        "<bos><start_of_turn>user\nHi there<end_of_turn>\n<start_of_turn>model\n");
}

TEST_CASE("published models have the weights that transformers gives them, and fit a package") {
  const auto models = source_path("../shared/models");
  if (!std::filesystem::exists(models)) return report_skip("../shared/models is absent");
  CHECK_ERROR(describe_text(read_file(models / "qwen3.5/config.json")), Unsupported, "qwen3_5");

  // The values in each text model's state_dict(), with a tied matrix counted once.
  for (const auto& [file, values] : {std::pair{"llama3.2/config.json", 3'212'749'824ULL},
                                     {"qwen3/config.json", 30'532'122'624},
                                     {"gemma4/config.json", 4'628'569'379},
                                     {"gemma4/config-26B-A4B.json", 25'233'141'790}}) {
    tools::SourceModel model = describe_text(read_file(models / file));
    std::uint64_t total = 0;
    for (const WeightSpec& spec : weights_of(model.shape)) {
      model.weights.push_back({.spec = spec, .type = WeightType::Bf16});
      total += std::uint64_t{spec.rows} * spec.columns;
    }
    CHECK(total == values);

    const Scratch scratch;
    tools::PackageLayout layout = tools::lay_out(model, {});
    const std::string image = encode_reference_image(layout.image);
    CHECK(decode_reference_image(std::as_bytes(std::span(image)), file).weights.size() ==
          model.weights.size());
    layout.package.root = scratch.path();
    write_manifests(layout.package);
    CHECK(load_calbin(scratch.path()).weights.at(0).range.size >= 2 * values);
  }
}

}  // namespace
}  // namespace calrt::test
