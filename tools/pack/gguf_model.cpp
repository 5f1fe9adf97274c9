// A model from a GGUF header. Absent settings have the values that llama.cpp gives them.

#include <algorithm>

#include "pack/source_model.h"
#include "pack/tensor_names.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// The keys that start with the architecture's name.
class GgufSettings {
 public:
  GgufSettings(const GgufFile& file, const std::string& architecture)
      : file_(file), prefix_(architecture + ".") {}

  std::uint32_t size(const std::string& key, std::optional<std::uint32_t> otherwise = {}) const {
    return required(key, file_.integer(prefix_ + key), otherwise);
  }
  double real(const std::string& key, std::optional<double> otherwise = {}) const {
    return required(key, file_.real(prefix_ + key), otherwise);
  }
  std::optional<std::string> text(const std::string& key) const {
    return file_.text(prefix_ + key);
  }

  [[noreturn]] void refuse(const std::string& key, const std::string& what) const {
    file_.refuse(prefix_ + key, what + " is not supported; choose a model without it",
                 ErrorCode::Unsupported);
  }

 private:
  template <typename Value>
  Value required(const std::string& key, std::optional<Value> value,
                 std::optional<Value> otherwise) const {
    if (!value && !otherwise) file_.refuse(prefix_ + key, "is missing; convert the model again");
    return value ? *value : *otherwise;
  }

  const GgufFile& file_;
  std::string prefix_;
};

void check_gguf_supported(const GgufFile& file, const GgufSettings& settings) {
  if (file.integer("split.count").value_or(1) > 1) {
    file.refuse("split.count",
                "a split file is not supported; join it with llama-gguf-split --merge",
                ErrorCode::Unsupported);
  }
  if (settings.size("expert_count", 0) > 0) settings.refuse("expert_count", "a mixture of experts");
  if (settings.size("attention.causal", 1) == 0) {
    settings.refuse("attention.causal", "attention to later tokens");
  }
  for (const char* key : {"attention.max_alibi_bias", "attention.clamp_kqv"}) {
    if (settings.real(key, 0) != 0) settings.refuse(key, "this change to attention");
  }
  const std::uint32_t window = settings.size("attention.sliding_window", 0);
  if (window > 0 && window < settings.size("context_length")) {
    settings.refuse("attention.sliding_window", "a sliding window");
  }
  if (const auto scaling = settings.text("rope.scaling.type")) {
    if (scaling != "none")
      settings.refuse("rope.scaling.type", "the RoPE scaling " + quote(*scaling));
  } else {
    for (const char* key : {"rope.scaling.factor", "rope.scale_linear"}) {
      const double factor = settings.real(key, 1);
      if (factor != 0 && factor != 1) settings.refuse(key, "RoPE scaling");
    }
  }
  if (file.tensors.contains("rope_freqs.weight")) {
    file.refuse(
        "rope_freqs.weight",
        "the RoPE scaling of Llama 3.1 and later is not supported; choose a model without it",
        ErrorCode::Unsupported);
  }
}

ModelShape shape_from_gguf(const GgufFile& file, const GgufSettings& settings) {
  const auto embedding = file.tensors.find("token_embd.weight");
  if (embedding == file.tensors.end() || embedding->second.shape.size() != 2) {
    file.refuse("token_embd.weight", "is missing or no matrix; name a whole language model");
  }
  ModelShape shape{
      .vocabulary = static_cast<std::uint32_t>(
          std::min<std::uint64_t>(embedding->second.shape[0], UINT32_MAX)),
      .hidden_size = settings.size("embedding_length"),
      .norm_epsilon = static_cast<float>(settings.real("attention.layer_norm_rms_epsilon")),
      .qkv_bias = file.tensors.contains("blk.0.attn_q.bias"),
      .attention_output_bias = file.tensors.contains("blk.0.attn_output.bias"),
      .feed_forward_bias = file.tensors.contains("blk.0.ffn_up.bias"),
      .tied = !file.tensors.contains("output.weight"),
  };
  LayerShape layer{.heads = settings.size("attention.head_count"),
                   .rope = {.base = static_cast<float>(settings.real("rope.freq_base", 10'000))},
                   .feed_forward_size = settings.size("feed_forward_length")};
  layer.kv_heads = settings.size("attention.head_count_kv", layer.heads);
  layer.head_size =
      settings.size("attention.key_length", shape.hidden_size / std::max(layer.heads, 1U));
  if (settings.size("attention.value_length", layer.head_size) != layer.head_size) {
    settings.refuse("attention.value_length", "a value head of another size than a key head");
  }
  if (settings.size("rope.dimension_count", layer.head_size) != layer.head_size) {
    settings.refuse("rope.dimension_count", "RoPE on part of a head");
  }
  if (const auto problem = find_layer_count_problem(settings.size("block_count"))) {
    file.refuse("block_count", *problem + "; check the model's settings");
  }
  shape.layers.assign(settings.size("block_count"), layer);
  return shape;
}

void read_gguf_text_settings(const GgufFile& file, SourceModel& model) {
  const auto token = [&](const char* key) -> std::optional<Token> {
    // Some converters write -1 for a token that the model lacks.
    if (file.real(key).value_or(-1) < 0) return std::nullopt;
    const auto id = file.integer(key);
    return *id < model.shape.vocabulary ? id : std::nullopt;
  };
  model.start_id = token("tokenizer.ggml.bos_token_id");
  for (const char* key : {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                          "tokenizer.ggml.eom_token_id"}) {
    if (const auto id = token(key)) model.end_ids.push_back(*id);
  }
  model.chat_template = file.text("tokenizer.chat_template");
}

}  // namespace

SourceModel model_from_gguf(const GgufFile& file) {
  SourceModel model{.architecture = file.text("general.architecture").value_or("")};
  if (model.architecture != "llama" && model.architecture != "qwen2" &&
      model.architecture != "qwen3") {
    file.refuse("general.architecture",
                fmt::format("the architecture {} is not supported; llama, qwen2 and qwen3 are",
                            quote(model.architecture)),
                ErrorCode::Unsupported);
  }
  const GgufSettings settings(file, model.architecture);
  check_gguf_supported(file, settings);
  model.shape = shape_from_gguf(file, settings);
  model.shape.head_norm = model.architecture == "qwen3";
  model.context_length = settings.size("context_length");
  if (model.context_length == 0) settings.refuse("context_length", "an empty context");
  model.weights = match_weights(model.shape, file.tensors, {.gguf = true}, file.path);

  for (SourceWeight& weight : model.weights) {
    const bool rotated =
        weight.spec.role == WeightRole::Query || weight.spec.role == WeightRole::Key;
    weight.interleaved = rotated && model.architecture == "llama";
    if (weight.interleaved && weight.spec.is_bias && weight.type == WeightType::Q8) {
      file.refuse("attn_q.bias, attn_k.bias", "Q8_0 is not supported here; keep biases in F32",
                  ErrorCode::Unsupported);
    }
  }
  read_gguf_text_settings(file, model);
  return model;
}

}  // namespace calrt::tools
