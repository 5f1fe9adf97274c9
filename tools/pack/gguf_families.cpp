#include "pack/gguf_families.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "pack/gguf_rope.h"
#include "pack/source_model.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr const char* kWindowKey = "attention.sliding_window";
constexpr const char* kWindowPatternKey = "attention.sliding_window_pattern";

/// Keys that ask for arithmetic which no family here has, unless they lie in the given range.
/// llama.cpp saves a model with every key that it knows, and 0 in those that are not in use.
void check_gguf_supported(const GgufSettings& settings) {
  struct Neutral {
    const char* key;
    float least;
    float most;
    const char* what;
  };
  constexpr auto kNeutrals = std::to_array<Neutral>({
      {"attention.causal", 1, 1, "attention to later tokens"},
      {"attention.max_alibi_bias", 0, 0, "this change to attention"},
      {"attention.clamp_kqv", 0, 0, "this change to attention"},
      {"expert_shared_feed_forward_length", 0, 0, "a shared expert"},
      {"expert_gating_func", 0, 1, "a router without softmax"},
      {"expert_group_count", 0, 1, "routing by groups"},
  });
  for (const auto& [key, least, most, what] : kNeutrals) {
    const float value = settings.real(key, least);
    if (value < least || value > most) settings.refuse(key, what);
  }
  for (const auto& [key, value] : settings.file().metadata) {
    if (key.find(".hadamard.") == std::string::npos) continue;
    settings.file().refuse(printable(key), "rotated weights are not supported; choose another file",
                           ErrorCode::Unsupported);
  }
}

/// `suffix` is "_swa" for the sizes of sliding layers.
std::uint32_t read_head_size(const GgufSettings& settings, const std::string& suffix,
                             std::uint32_t otherwise) {
  const std::uint32_t size = settings.size("attention.key_length" + suffix, otherwise);
  if (const auto key = "attention.value_length" + suffix; settings.size(key, size) != size) {
    settings.refuse(key, "a value head of another size than a key head");
  }
  if (const auto key = "rope.dimension_count" + suffix; settings.size(key, size) != size) {
    settings.refuse(key, "RoPE on part of a head");
  }
  return size;
}

std::vector<LayerShape> read_plain_layers(const GgufSettings& settings, std::uint32_t hidden_size) {
  const std::uint32_t count = settings.size("block_count");
  if (const auto problem = find_layer_count_problem(count))
    settings.reject("block_count", *problem);
  const std::uint32_t first_heads = settings.size_in_layer("attention.head_count", 0);
  const std::uint32_t head_size =
      read_head_size(settings, "", hidden_size / std::max(first_heads, 1U));
  std::vector<LayerShape> layers(
      count, {.head_size = head_size, .rope = read_gguf_rope(settings, head_size)});
  for (std::size_t index = 0; index < count; ++index) {
    LayerShape& layer = layers[index];
    layer.heads = settings.size_in_layer("attention.head_count", index);
    layer.kv_heads = settings.size_in_layer("attention.head_count_kv", index, layer.heads);
    layer.feed_forward_size = settings.size_in_layer("feed_forward_length", index);
    if (settings.size_in_layer("attention.rope_pattern", index, 1) == 0) {
      settings.refuse("attention.rope_pattern", "a layer without RoPE");
    }
  }
  return layers;
}

/// An expert is as large as the dense network unless the file says.
void add_gguf_experts(const GgufSettings& settings, ModelShape& shape, bool beside_dense = false) {
  for (std::size_t index = 0; index < shape.layers.size(); ++index) {
    LayerShape& layer = shape.layers[index];
    layer.experts = settings.size("expert_count");
    layer.experts_used = settings.size_in_layer("expert_used_count", index);
    layer.expert_size = settings.size_in_layer("expert_feed_forward_length", index, 0);
    if (layer.expert_size == 0) layer.expert_size = layer.feed_forward_size;
    if (!beside_dense) layer.feed_forward_size = 0;
  }
}

/// Unless the file says otherwise, every `period`th layer sees all tokens.
void set_gguf_windows(const GgufSettings& settings, ModelShape& shape, std::uint32_t window,
                      std::optional<std::uint32_t> period) {
  for (std::size_t index = 0; index < shape.layers.size(); ++index) {
    const std::uint32_t stated = settings.size_in_layer(kWindowPatternKey, index, period);
    const bool slides = settings.is_array(kWindowPatternKey)
                            ? stated != 0
                            : stated == 0 || (index + 1) % stated != 0;
    LayerShape& layer = shape.layers[index];
    if (!slides || window == 0) continue;
    layer.window = window;
    layer.rope.base = settings.real("rope.freq_base_swa", layer.rope.base);
  }
}

/// Which layers have a window differs among these models, so only the file can say.
void describe_gguf_llama(const GgufSettings& settings, ModelShape& shape) {
  if (!settings.has(kWindowPatternKey)) return;
  const std::uint32_t window = settings.size(kWindowKey, 0);
  if (window < read_gguf_context_length(settings)) {
    set_gguf_windows(settings, shape, window, std::nullopt);
  }
}

void describe_gguf_qwen3(const GgufSettings& settings, ModelShape& shape) {
  describe_gguf_llama(settings, shape);
  shape.head_norm = true;
}

void describe_gguf_qwen3_moe(const GgufSettings& settings, ModelShape& shape) {
  describe_gguf_qwen3(settings, shape);
  add_gguf_experts(settings, shape);
}

void describe_any_gguf_granite(const GgufSettings& settings, ModelShape& shape) {
  describe_gguf_llama(settings, shape);
  shape.embedding_scale = settings.factor("embedding_scale", 1);
  shape.residual_scale = settings.factor("residual_scale", 1);
  shape.logits_divisor = settings.factor("logit_scale");
  for (LayerShape& layer : shape.layers) layer.score_scale = settings.factor("attention.scale", 0);
}

void describe_gguf_granite(const GgufSettings& settings, ModelShape& shape) {
  describe_any_gguf_granite(settings, shape);
  // In this architecture alone the key switches RoPE on.
  if (settings.size("rope.scaling.finetuned", 1) == 0) {
    settings.refuse("rope.scaling.finetuned", "attention without RoPE");
  }
}

void describe_gguf_granite_moe(const GgufSettings& settings, ModelShape& shape) {
  describe_any_gguf_granite(settings, shape);
  add_gguf_experts(settings, shape);
}

/// The converter has added 1 to the gains of the Gemmas that store them less one.
void describe_any_gguf_gemma(const GgufSettings& settings, ModelShape& shape, std::uint32_t window,
                             std::optional<std::uint32_t> period) {
  shape.activation = Activation::GeluTanh;
  shape.output_norms = true;
  shape.embedding_scale = static_cast<float>(std::sqrt(shape.hidden_size));
  set_gguf_windows(settings, shape, window, period);
}

/// No key states it, so a model is known by its layers: the 27B ones scale by another size.
void set_gemma_score_scale(ModelShape& shape, std::size_t layers_of_27b) {
  if (shape.layers.size() != layers_of_27b) return;
  for (LayerShape& layer : shape.layers) {
    const std::uint32_t size = std::max(shape.hidden_size / std::max(layer.heads, 1U), 1U);
    layer.score_scale = static_cast<float>(1 / std::sqrt(size));
  }
}

void set_sliding_rope(const GgufSettings& settings, ModelShape& shape) {
  for (LayerShape& layer : shape.layers) {
    if (layer.window > 0) layer.rope = {.base = settings.real("rope.freq_base_swa", 10'000)};
  }
}

void describe_gguf_gemma2(const GgufSettings& settings, ModelShape& shape) {
  describe_any_gguf_gemma(settings, shape, settings.size(kWindowKey, 4096), 2);
  set_gemma_score_scale(shape, 46);
  shape.logits_cap = settings.real("final_logit_softcapping", 30);
  for (LayerShape& layer : shape.layers) {
    layer.score_cap = settings.real("attn_logit_softcapping", 50);
  }
}

void describe_gguf_gemma3(const GgufSettings& settings, ModelShape& shape) {
  describe_any_gguf_gemma(settings, shape, settings.size(kWindowKey, 0), 6);
  set_gemma_score_scale(shape, 62);
  set_sliding_rope(settings, shape);
  shape.head_norm = true;
  shape.logits_cap = settings.real("final_logit_softcapping", 0);
}

void describe_gguf_gemma4(const GgufSettings& settings, ModelShape& shape) {
  const TensorTable& tensors = settings.file().tensors;
  describe_any_gguf_gemma(settings, shape, settings.size(kWindowKey), std::nullopt);
  set_sliding_rope(settings, shape);
  shape.head_norm = shape.value_norm = true;
  shape.logits_cap = settings.real("final_logit_softcapping", 0);
  shape.layer_scales = tensors.contains("blk.0.layer_output_scale.weight");
  shape.layer_input_size = settings.size("embedding_length_per_layer_input", 0);
  for (std::size_t index = 0; index < shape.layers.size(); ++index) {
    LayerShape& layer = shape.layers[index];
    layer.score_scale = 1;
    if (layer.window > 0) layer.head_size = read_head_size(settings, "_swa", layer.head_size);
    layer.keys_are_values = tensors.contains(fmt::format("blk.{}.attn_k.weight", index)) &&
                            !tensors.contains(fmt::format("blk.{}.attn_v.weight", index));
  }
  if (const auto problem = share_last_keys(shape, settings.size("attention.shared_kv_layers", 0))) {
    settings.reject("attention.shared_kv_layers", *problem);
  }
  if (settings.size("expert_count", 0) > 0) add_gguf_experts(settings, shape, true);
}

constexpr auto kGgufFamilies = std::to_array<GgufFamily>({
    {"llama", describe_gguf_llama, true},
    {"qwen2", describe_gguf_llama},
    {"qwen3", describe_gguf_qwen3},
    {"qwen3moe", describe_gguf_qwen3_moe},
    {"granite", describe_gguf_granite, true},
    {"granitemoe", describe_gguf_granite_moe, true},
    {"gemma2", describe_gguf_gemma2},
    {"gemma3", describe_gguf_gemma3},
    {"gemma4", describe_gguf_gemma4},
});

}  // namespace

const GgufFamily& find_gguf_family(const GgufFile& file) {
  const std::string architecture = file.text("general.architecture").value_or("");
  std::vector<std::string> names;
  for (const GgufFamily& family : kGgufFamilies) {
    if (family.architecture == architecture) return family;
    names.emplace_back(family.architecture);
  }
  file.refuse("general.architecture",
              fmt::format("the architecture {} is not supported; these are: {}",
                          quote(architecture), join(names)),
              ErrorCode::Unsupported);
}

ModelShape describe_gguf_model(const GgufFamily& family, const GgufSettings& settings) {
  check_gguf_supported(settings);
  const GgufFile& file = settings.file();
  const auto embedding = file.tensors.find("token_embd.weight");
  if (embedding == file.tensors.end() || embedding->second.shape.size() != 2) {
    file.refuse("token_embd.weight", "is missing or no matrix; name a whole language model");
  }
  ModelShape shape{
      .vocabulary = static_cast<std::uint32_t>(
          std::min<std::uint64_t>(embedding->second.shape[0], UINT32_MAX)),
      .hidden_size = settings.size("embedding_length"),
      .norm_epsilon = settings.real("attention.layer_norm_rms_epsilon"),
      .qkv_bias = file.tensors.contains("blk.0.attn_q.bias"),
      .attention_output_bias = file.tensors.contains("blk.0.attn_output.bias"),
      .feed_forward_bias = file.tensors.contains("blk.0.ffn_up.bias"),
      .tied = !file.tensors.contains("output.weight"),
  };
  shape.layers = read_plain_layers(settings, shape.hidden_size);
  family.describe(settings, shape);
  if (settings.size("expert_count", 0) > 0 && shape.layers.front().experts == 0) {
    settings.refuse("expert_count", "a mixture of experts in this architecture");
  }
  return shape;
}

std::optional<std::uint32_t> find_unplaced_window(const GgufSettings& settings,
                                                  const ModelShape& shape) {
  const std::uint32_t window = settings.size(kWindowKey, 0);
  const bool is_placed = settings.has(kWindowPatternKey) ||
                         std::ranges::max(shape.layers, {}, &LayerShape::window).window > 0;
  if (window == 0 || is_placed) return std::nullopt;
  return window;
}

}  // namespace calrt::tools
