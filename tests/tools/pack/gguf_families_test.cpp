// What the small models' logits cannot show of how a GGUF file's settings are read.

#include "pack/gguf_families.h"

#include <array>
#include <cmath>

#include "model_copy.h"
#include "pack/source_model.h"

namespace calrt::test {
namespace {

using GgufNumbers = tools::GgufFile::Numbers;

tools::GgufFile family_file(const std::string& name) {
  return tools::read_gguf(small_model("gguf-families/" + name + ".gguf"));
}

ModelShape shape_in(const tools::GgufFile& file) {
  const tools::GgufFamily& family = tools::find_gguf_family(file);
  return tools::describe_gguf_model(family, {file, std::string(family.architecture)});
}

TEST_CASE("a GGUF file's quantised weights keep their types and sizes") {
  const tools::GgufFile file = family_file("llama3-Q4_K_M");
  std::set<WeightType> types;
  for (const auto& weight : tools::model_from_gguf(file).weights) types.insert(weight.type);
  CHECK(types.contains(WeightType::Q4K));
  CHECK(types.contains(WeightType::Q6K));
  CHECK(packed_weights(file.path).size() < std::filesystem::file_size(file.path));
}

TEST_CASE("a RoPE factor without a type is linear, under its old name too") {
  for (const char* key : {"granite.rope.scaling.factor", "granite.rope.scale_linear"}) {
    tools::GgufFile file = family_file("granite");
    file.metadata[key] = 4.0;
    CHECK(shape_in(file).layers[1].rope.divisors == std::vector<float>(3, 4));
    file.metadata["granite.rope.scaling.type"] = "none";
    CHECK(shape_in(file).layers[1].rope.divisors.empty());
  }
}

TEST_CASE("YaRN lengthens a GGUF file's context") {
  tools::GgufFile file = family_file("qwen2-yarn");
  CHECK(tools::model_from_gguf(file).context_length == 256);
  file.metadata["qwen2.context_length"] = std::uint64_t{16};
  CHECK(tools::model_from_gguf(file).context_length == 64);
}

TEST_CASE("the 27B Gemmas are known by their layers, and scale attention as published") {
  struct Case {
    std::string name;
    std::uint64_t layers;
    std::uint64_t hidden_size;
    double query_pre_attn_scalar;
  };
  for (const Case& model : {Case{"gemma2", 46, 4608, 144}, Case{"gemma3", 62, 5376, 168}}) {
    tools::GgufFile file = family_file(model.name);
    file.metadata[model.name + ".block_count"] = model.layers;
    file.metadata[model.name + ".embedding_length"] = model.hidden_size;
    file.metadata[model.name + ".attention.head_count"] = std::uint64_t{32};
    CHECK(shape_in(file).layers.back().score_scale ==
          doctest::Approx(1 / std::sqrt(model.query_pre_attn_scalar)));
  }
}

TEST_CASE("a GGUF file's pattern of windows is a period, or a flag for each layer") {
  tools::GgufFile file = family_file("gemma3");
  const auto windows_with = [&](const tools::GgufFile::Value& pattern) {
    file.metadata["gemma3.attention.sliding_window_pattern"] = pattern;
    std::string windows;
    for (const LayerShape& layer : shape_in(file).layers) windows += std::to_string(layer.window);
    return windows;
  };
  CHECK(windows_with(std::uint64_t{3}) == "5505505");
  CHECK(windows_with(std::uint64_t{1}) == "0000000");
  CHECK(windows_with(GgufNumbers{0, 1, 1, 1, 0, 0, 1}) == "0555005");
}

TEST_CASE("any architecture's window is in the layers that the file names, or ends the context") {
  for (const std::string name : {"llama3", "qwen2-yarn", "qwen3-moe", "granite"}) {
    CAPTURE(name);
    tools::GgufFile file = family_file(name);
    const std::string key = *file.text("general.architecture") + ".attention.sliding_window";
    const std::uint32_t context = tools::model_from_gguf(file).context_length;
    const auto read = [&] {
      const tools::SourceModel model = tools::model_from_gguf(file);
      return std::array{model.context_length, model.shape.layers[0].window,
                        model.shape.layers[1].window};
    };
    file.metadata[key] = std::uint64_t{context} + 1;
    CHECK(read() == std::array{context, 0U, 0U});
    file.metadata[key] = std::uint64_t{7};
    CHECK(read() == std::array{7U, 0U, 0U});
    file.metadata[key + "_pattern"] = GgufNumbers{0, 1};
    CHECK(read() == std::array{context, 0U, 7U});
    file.metadata[key + "_pattern"] = std::uint64_t{0};
    CHECK(read() == std::array{context, 7U, 7U});
  }
  CHECK(tools::model_from_gguf(family_file("gemma3")).context_length == 256);
}

TEST_CASE("the keys that llama.cpp saves although they are not in use refuse nothing") {
  for (const std::string name : {"llama3", "granite-moe", "gemma4-moe"}) {
    CAPTURE(name);
    tools::GgufFile file = family_file(name);
    const std::string prefix = *file.text("general.architecture") + ".";
    file.metadata.erase(prefix + "embedding_length_per_layer_input");
    file.metadata[prefix + "rope.scaling.finetuned"] = std::uint64_t{0};
    file.metadata.emplace(prefix + "expert_feed_forward_length", std::uint64_t{0});
    file.metadata[prefix + "expert_gating_func"] = std::uint64_t{0};
    file.metadata[prefix + "expert_group_count"] = std::uint64_t{0};
    file.metadata[prefix + "attention.rope_pattern"] = std::uint64_t{1};
    CHECK_NOTHROW(tools::model_from_gguf(file));
    file.metadata[prefix + "attention.rope_pattern"] =
        GgufNumbers(*file.integer(prefix + "block_count"), 1);
    CHECK_NOTHROW(tools::model_from_gguf(file));
  }
}

TEST_CASE("a family's settings that we cannot compute, or that make no sense, are refused") {
  struct Case {
    std::string model;
    std::string key;
    tools::GgufFile::Value value;
    ErrorCode code = ErrorCode::BadInput;
  };
  const Case cases[] = {
      {"qwen2-yarn", "qwen2.rope.scaling.yarn_attn_factor", 0.9, ErrorCode::Unsupported},
      {"qwen2-yarn", "qwen2.rope.scaling.yarn_ext_factor", 0.5, ErrorCode::Unsupported},
      {"granite", "granite.rope.scaling.finetuned", std::uint64_t{0}, ErrorCode::Unsupported},
      {"gemma4", "gemma4.rope.dimension_count_swa", std::uint64_t{2}, ErrorCode::Unsupported},
      {"qwen2-yarn", "qwen2.rope.scaling.factor", -4.0},
      {"granite", "granite.logit_scale", 0.0},
      {"granite", "granite.residual_scale", 1e300},
      {"granite", "granite.block_count", std::uint64_t{1} << 30},
      {"gemma4", "gemma4.attention.shared_kv_layers", std::uint64_t{3}},
      {"gemma4", "gemma4.attention.sliding_window_pattern", GgufNumbers{1, 0}},
      {"gemma4", "gemma4.feed_forward_length", GgufNumbers{10, 10, 10, 20, 0.5}},
  };
  for (const Case& entry : cases) {
    tools::GgufFile file = family_file(entry.model);
    file.metadata[entry.key] = entry.value;
    check_error([&] { tools::model_from_gguf(file); }, entry.code, {entry.key}, __FILE__, __LINE__);
  }
  tools::GgufFile file = family_file("llama3");
  file.rope_divisors.back() = 0;
  CHECK_ERROR(tools::model_from_gguf(file), Unsupported, "rope_freqs.weight");
}

}  // namespace
}  // namespace calrt::test
