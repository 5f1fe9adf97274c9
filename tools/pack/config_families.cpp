#include "pack/config_families.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "pack/config_rope.h"
#include "pack/source_model.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

float factor_of(const ConfigSettings& config, std::string_view key, double otherwise) {
  return static_cast<float>(config.factor(key, otherwise));
}

Activation activation_of(const std::optional<JsonField>& activation) {
  const std::string name = activation ? activation->as_string() : "silu";
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return Activation::GeluTanh;
  if (name != "silu" && name != "swish")
    refuse_setting(*activation, "the activation " + quote(name));
  return Activation::Silu;
}

std::uint32_t window_of(const ConfigSettings& config) {
  return config.is_null("sliding_window") ? 0 : config.size("sliding_window");
}

/// Gives the window to the layers that `layer_types` names or, without it, that `slides` picks.
void set_windows(const ConfigSettings& config, ModelShape& shape, std::uint32_t window,
                 const auto& slides) {
  const auto listed = config.find("layer_types");
  const auto types = listed ? listed->elements() : std::vector<JsonField>{};
  for (const JsonField& type : types) {
    const std::string& name = type.as_string();
    if (name == "full_attention" || (name == "sliding_attention" && window > 0)) continue;
    refuse_setting(type, name == "sliding_attention" ? "a sliding layer with no window in force"
                                                     : quote(name));
  }
  if (window == 0) return;
  if (listed && types.size() != shape.layers.size()) {
    listed->fail(fmt::format("has {} for {}; check the model's settings",
                             count_of(types.size(), "type"),
                             count_of(shape.layers.size(), "layer")));
  }
  for (std::size_t index = 0; index < shape.layers.size(); ++index) {
    if (listed ? types[index].as_string() == "sliding_attention" : slides(index)) {
      shape.layers[index].window = window;
    }
  }
}

void set_same_window(const ConfigSettings& config, ModelShape& shape, std::uint32_t window) {
  set_windows(config, shape, window, [](std::size_t /*layer*/) { return true; });
}

/// Every `period`th layer sees all tokens.
void set_alternating_windows(const ConfigSettings& config, ModelShape& shape,
                             std::uint32_t period) {
  set_windows(config, shape, config.size("sliding_window"),
              [&](std::size_t layer) { return (layer + 1) % period != 0; });
}

void set_one_rope(const ConfigSettings& config, ModelShape& shape) {
  const Rope rope = read_rope(config, shape.layers.front().head_size);
  for (LayerShape& layer : shape.layers) layer.rope = rope;
}

void set_attention_biases(const ConfigSettings& config, ModelShape& shape) {
  shape.qkv_bias = shape.attention_output_bias = config.is_set("attention_bias");
}

void describe_llama(const ConfigSettings& config, ModelShape& shape) {
  if (!config.find("layer_types") && config.is_set("use_sliding_window")) {
    refuse_setting(config.at("use_sliding_window"), "a sliding window in this architecture");
  }
  shape.feed_forward_bias = config.is_set("mlp_bias");
  set_attention_biases(config, shape);
  set_same_window(config, shape, 0);
  set_one_rope(config, shape);
}

void describe_mistral(const ConfigSettings& config, ModelShape& shape) {
  set_same_window(config, shape, window_of(config));
  set_one_rope(config, shape);
}

std::uint32_t qwen_window_of(const ConfigSettings& config) {
  return config.is_set("use_sliding_window") ? window_of(config) : 0;
}

void describe_qwen2(const ConfigSettings& config, ModelShape& shape) {
  shape.qkv_bias = true;
  set_windows(config, shape, qwen_window_of(config),
              [&](std::size_t layer) { return layer >= config.count("max_window_layers"); });
  set_one_rope(config, shape);
}

void describe_qwen3(const ConfigSettings& config, ModelShape& shape) {
  describe_qwen2(config, shape);
  shape.head_norm = true;
  set_attention_biases(config, shape);
}

void describe_qwen3_moe(const ConfigSettings& config, ModelShape& shape) {
  shape.head_norm = true;
  shape.softmax_over_all = !config.is_set("norm_topk_prob");
  set_attention_biases(config, shape);
  set_same_window(config, shape, qwen_window_of(config));
  set_one_rope(config, shape);

  std::vector<bool> dense(shape.layers.size());
  for (const JsonField& listed : config.at("mlp_only_layers").elements()) {
    if (listed.as_uint32() < dense.size()) dense[listed.as_uint32()] = true;
  }
  for (std::size_t index = 0; index < shape.layers.size(); ++index) {
    if (dense[index] || (index + 1) % config.size("decoder_sparse_step") != 0) continue;
    LayerShape& layer = shape.layers[index];
    layer.feed_forward_size = 0;
    // transformers 5 saves the number under Mixtral's name.
    layer.experts = config.size("num_local_experts", config.size("num_experts"));
    layer.experts_used = config.size("num_experts_per_tok");
    layer.expert_size = config.size("moe_intermediate_size");
  }
}

void describe_granite(const ConfigSettings& config, ModelShape& shape) {
  describe_llama(config, shape);
  shape.embedding_scale = factor_of(config, "embedding_multiplier", 1);
  shape.residual_scale = factor_of(config, "residual_multiplier", 1);
  shape.logits_divisor = factor_of(config, "logits_scaling", 1);
  for (LayerShape& layer : shape.layers) {
    layer.score_scale = factor_of(config, "attention_multiplier", 1);
  }
}

void describe_granite_moe(const ConfigSettings& config, ModelShape& shape) {
  describe_granite(config, shape);
  for (LayerShape& layer : shape.layers) {
    layer.experts = config.size("num_local_experts");
    layer.experts_used = config.size("num_experts_per_tok");
    layer.expert_size = std::exchange(layer.feed_forward_size, 0);
  }
}

float cap_of(const ConfigSettings& config, std::string_view key) {
  return config.is_null(key) ? 0 : factor_of(config, key, 0);
}

float gemma_score_scale_of(const ConfigSettings& config) {
  return static_cast<float>(1 / std::sqrt(config.factor("query_pre_attn_scalar", 256)));
}

void describe_any_gemma(const ConfigSettings& config, ModelShape& shape) {
  // "vision" leaves text causal.
  if (const auto both_ways = config.find("use_bidirectional_attention");
      both_ways &&
      (both_ways->is_bool() ? both_ways->as_bool() : both_ways->as_string() != "vision")) {
    refuse_setting(*both_ways, "attention to later tokens");
  }
  shape.output_norms = true;
  shape.embedding_scale = static_cast<float>(std::sqrt(shape.hidden_size));
  shape.logits_cap = cap_of(config, "final_logit_softcapping");
  set_attention_biases(config, shape);
}

void describe_gemma2(const ConfigSettings& config, ModelShape& shape) {
  describe_any_gemma(config, shape);
  shape.gains_less_one = true;
  set_alternating_windows(config, shape, 2);
  set_one_rope(config, shape);
  for (LayerShape& layer : shape.layers) {
    layer.score_scale = gemma_score_scale_of(config);
    layer.score_cap = cap_of(config, "attn_logit_softcapping");
  }
}

void describe_gemma3(const ConfigSettings& config, ModelShape& shape) {
  // transformers reads this and then leaves it out, so nothing says what the model expects.
  if (const auto cap = config.find("attn_logit_softcapping")) {
    refuse_setting(*cap, "a cap on attention in this architecture");
  }
  describe_any_gemma(config, shape);
  shape.head_norm = shape.gains_less_one = true;
  set_alternating_windows(config, shape, config.size("sliding_window_pattern", 6));
  for (LayerShape& layer : shape.layers) {
    layer.score_scale = gemma_score_scale_of(config);
    layer.rope = read_rope_of_layer(config, layer);
  }
}

/// transformers 5.17 saves the heads of Gemma 4's full layers in this form.
void apply_heads_by_layer(const JsonField& all_changes, ModelShape& shape) {
  for (const auto& [number, changes] : all_changes.members()) {
    const auto index = parse_unsigned(number);
    if (!index || *index >= shape.layers.size()) changes.fail("is no layer of this model");
    for (const auto& [key, value] : changes.members()) {
      LayerShape& layer = shape.layers[*index];
      if (key != "head_dim" && key != "num_key_value_heads") {
        refuse_setting(value, "this change to one layer");
      }
      (key == "head_dim" ? layer.head_size : layer.kv_heads) = value.as_uint32(1);
    }
  }
}

void set_gemma4_heads(const ConfigSettings& config, ModelShape& shape) {
  const auto by_layer = config.find("per_layer_config");
  if (by_layer) apply_heads_by_layer(*by_layer, shape);
  for (LayerShape& layer : shape.layers) {
    if (layer.window > 0) continue;
    layer.keys_are_values = config.is_set("attention_k_eq_v");
    if (by_layer) continue;
    layer.head_size = config.size("global_head_dim");
    if (layer.keys_are_values) {
      layer.kv_heads = config.size("num_global_key_value_heads", layer.kv_heads);
    }
  }
}

void share_gemma4_keys(const ConfigSettings& config, ModelShape& shape) {
  if (const auto problem = share_last_keys(shape, config.count("num_kv_shared_layers"))) {
    config.at("num_kv_shared_layers").fail(*problem + "; check the model's settings");
  }
  for (LayerShape& layer : shape.layers) {
    if (layer.kv_layers_back > 0 && config.is_set("use_double_wide_mlp")) {
      layer.feed_forward_size = 2 * config.at("intermediate_size").as_uint32(1, kMaxModelWidth);
    }
  }
}

void describe_gemma4(const ConfigSettings& config, ModelShape& shape) {
  describe_any_gemma(config, shape);
  shape.head_norm = shape.value_norm = shape.layer_scales = true;
  shape.layer_input_size = config.count("hidden_size_per_layer_input");
  if (shape.layer_input_size > 0 && config.size("vocab_size_per_layer_input") != shape.vocabulary) {
    refuse_setting(config.at("vocab_size_per_layer_input"),
                   "another vocabulary for layers' inputs");
  }
  set_alternating_windows(config, shape, 6);
  shape.layers.back().window = 0;  // Whatever layer_types says.
  set_gemma4_heads(config, shape);
  share_gemma4_keys(config, shape);
  for (LayerShape& layer : shape.layers) {
    layer.score_scale = 1;
    layer.rope = read_rope_of_layer(config, layer);
    if (!config.is_set("enable_moe_block")) continue;
    layer.experts = config.size("num_experts");
    layer.experts_used = config.size("top_k_experts");
    layer.expert_size = config.size("moe_intermediate_size");
  }
}

constexpr std::string_view kMistralDefaults =
    R"({"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096})";

// Gemma's published files leave out sizes too.
constexpr auto kFamilies = std::to_array<ModelFamily>({
    {"llama", "", R"({"max_position_embeddings": 2048})", describe_llama},
    {"mistral", "", kMistralDefaults, describe_mistral},
    {"ministral", "", kMistralDefaults, describe_mistral},
    {"qwen2", "",
     R"({"max_position_embeddings": 32768, "sliding_window": 4096, "max_window_layers": 28})",
     describe_qwen2},
    {"qwen3", "",
     R"({"max_position_embeddings": 32768, "sliding_window": 4096, "max_window_layers": 28,
         "head_dim": 128})",
     describe_qwen3},
    {"qwen3_moe", "",
     R"({"max_position_embeddings": 32768, "sliding_window": 4096, "num_key_value_heads": 4,
         "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768,
         "decoder_sparse_step": 1, "mlp_only_layers": []})",
     describe_qwen3_moe},
    {"granite", "", R"({"max_position_embeddings": 2048})", describe_granite},
    {"granitemoe", "",
     R"({"max_position_embeddings": 2048, "num_local_experts": 8, "num_experts_per_tok": 2})",
     describe_granite_moe},
    {"gemma2", "",
     R"({"max_position_embeddings": 8192, "num_key_value_heads": 4, "head_dim": 256,
         "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true,
         "sliding_window": 4096, "attn_logit_softcapping": 50, "final_logit_softcapping": 30})",
     describe_gemma2, "hidden_activation"},
    {"gemma3_text", "gemma3",
     R"({"max_position_embeddings": 131072, "vocab_size": 262208, "hidden_size": 2304,
         "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
         "num_key_value_heads": 4, "head_dim": 256, "hidden_activation": "gelu_pytorch_tanh",
         "tie_word_embeddings": true, "sliding_window": 4096})",
     describe_gemma3, "hidden_activation"},
    {"gemma4_text", "gemma4",
     R"({"max_position_embeddings": 131072, "vocab_size": 262144, "hidden_size": 2304,
         "intermediate_size": 9216, "num_hidden_layers": 30, "num_attention_heads": 8,
         "num_key_value_heads": 4, "head_dim": 256, "hidden_activation": "gelu_pytorch_tanh",
         "tie_word_embeddings": true, "sliding_window": 512, "global_head_dim": 512,
         "hidden_size_per_layer_input": 256, "vocab_size_per_layer_input": 262144,
         "rope_parameters": {"full_attention": {"rope_type": "proportional",
                                                "partial_rotary_factor": 0.25}}})",
     describe_gemma4, "hidden_activation"},
});

void check_common_settings(const ModelFamily& family, const ConfigSettings& config) {
  if (config.find("is_causal") && !config.is_set("is_causal")) {
    refuse_setting(config.at("is_causal"), "attention to later tokens");
  }
  if (const auto changes = config.find("per_layer_config");
      changes && !changes->members().empty() && family.describe != describe_gemma4) {
    refuse_setting(*changes, "a change to single layers in this architecture");
  }
}

}  // namespace

const ModelFamily& find_family(const JsonField& model_type) {
  const std::string& type = model_type.as_string();
  std::vector<std::string> known;
  for (const ModelFamily& family : kFamilies) {
    for (const std::string_view name : {family.multimodal_type, family.type}) {
      if (name.empty()) continue;
      if (name == type) return family;
      known.emplace_back(name);
    }
  }
  model_type.fail(fmt::format("the architecture {} is not supported; these are: {}", quote(type),
                              join(known, ", ")),
                  ErrorCode::Unsupported);
}

ModelShape describe_model(const ModelFamily& family, const ConfigSettings& config,
                          const JsonField& blamed) {
  const auto refuse = [&](const std::optional<std::string>& problem) {
    if (problem) blamed.fail(*problem + "; check the model's settings");
  };
  check_common_settings(family, config);
  ModelShape shape{.vocabulary = config.size("vocab_size"),
                   .hidden_size = config.size("hidden_size"),
                   .norm_epsilon = static_cast<float>(config.real("rms_norm_eps", 1e-6))};
  shape.activation = activation_of(config.find(family.activation_key));
  LayerShape layer{.heads = config.size("num_attention_heads"),
                   .feed_forward_size = config.size("intermediate_size")};
  layer.kv_heads = config.is_null("num_key_value_heads")
                       ? layer.heads
                       : config.size("num_key_value_heads", layer.heads);
  layer.head_size = config.size("head_dim", shape.hidden_size / layer.heads);
  const std::uint32_t layers = config.size("num_hidden_layers");
  refuse(find_layer_count_problem(layers));
  shape.layers.assign(layers, layer);
  family.describe(config, shape);
  refuse(find_problem(shape));
  return shape;
}

}  // namespace calrt::tools
