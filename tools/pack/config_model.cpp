// A model from a Hugging Face config.json. Absent settings have the values that `transformers`
// gives them.

#include "pack/source_model.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

std::uint32_t size_or(const JsonField& config, std::string_view key, std::uint32_t otherwise) {
  const auto field = config.find(key);
  return field ? field->as_uint32(1) : otherwise;
}

double real_or(const JsonField& config, std::string_view key, double otherwise) {
  const auto field = config.find(key);
  return field ? field->as_number() : otherwise;
}

bool is_set(const JsonField& config, std::string_view key) {
  const auto field = config.find(key);
  return field && field->as_bool();
}

[[noreturn]] void refuse_setting(const JsonField& field, std::string_view what) {
  field.fail(fmt::format("{} is not supported; choose a model without it", what),
             ErrorCode::Unsupported);
}

void check_whole_heads_rotate(const JsonField& settings) {
  if (real_or(settings, "partial_rotary_factor", 1) != 1) {
    refuse_setting(settings.at("partial_rotary_factor"), "RoPE on part of a head");
  }
}

void check_rope(const JsonField& config) {
  check_whole_heads_rotate(config);
  if (is_set(config, "rope_interleaved")) {
    refuse_setting(config.at("rope_interleaved"), "interleaved RoPE");
  }
  // transformers 5 moved rope_scaling and rope_theta into rope_parameters.
  for (const std::string_view key : {"rope_scaling", "rope_parameters"}) {
    const auto rope = config.find(key);
    if (!rope) continue;
    check_whole_heads_rotate(*rope);
    for (const auto& [layer_type, settings] : rope->members()) {
      if (settings.is_object()) refuse_setting(settings, "RoPE for each type of layer");
    }
    const auto type = rope->find("rope_type") ? rope->find("rope_type") : rope->find("type");
    if (type && type->as_string() != "default") {
      refuse_setting(*rope, "the RoPE scaling " + quote(type->as_string()));
    }
    if (!type && real_or(*rope, "factor", 1) != 1) refuse_setting(*rope, "RoPE scaling");
  }
}

void check_full_attention(const JsonField& config) {
  if (const auto types = config.find("layer_types")) {
    for (const JsonField& type : types->elements()) {
      if (type.as_string() != "full_attention") refuse_setting(type, quote(type.as_string()));
    }
  } else if (is_set(config, "use_sliding_window")) {
    refuse_setting(config.at("use_sliding_window"), "a sliding window");
  }
}

double rope_base_of(const JsonField& config) {
  const double base = real_or(config, "rope_theta", 10'000);
  // rope_scaling takes the place of all of rope_parameters, unless it is empty.
  auto parameters = config.find("rope_scaling");
  if (!parameters || parameters->members().empty()) parameters = config.find("rope_parameters");
  return parameters ? real_or(*parameters, "rope_theta", base) : base;
}

ModelShape shape_from_config(const JsonField& config, std::string_view architecture) {
  ModelShape shape{
      .vocabulary = config.at("vocab_size").as_uint32(1),
      .layers = config.at("num_hidden_layers").as_uint32(1),
      .hidden_size = config.at("hidden_size").as_uint32(1),
      .feed_forward_size = config.at("intermediate_size").as_uint32(1),
      .heads = config.at("num_attention_heads").as_uint32(1),
      .norm_epsilon = static_cast<float>(real_or(config, "rms_norm_eps", 1e-6)),
      .rope_base = static_cast<float>(rope_base_of(config)),
      .head_norm = architecture == "qwen3",
  };
  shape.kv_heads = size_or(config, "num_key_value_heads", shape.heads);
  shape.head_size =
      size_or(config, "head_dim", architecture == "qwen3" ? 128 : shape.hidden_size / shape.heads);
  shape.attention_output_bias = architecture != "qwen2" && is_set(config, "attention_bias");
  shape.qkv_bias = architecture == "qwen2" || shape.attention_output_bias;
  shape.feed_forward_bias = architecture == "llama" && is_set(config, "mlp_bias");
  return shape;
}

}  // namespace

void check_supported(const JsonField& config) {
  const JsonField type = config.at("model_type");
  if (const auto problem = find_architecture_problem(type.as_string())) {
    type.fail(*problem, ErrorCode::Unsupported);
  }
  if (const auto quantization = config.find("quantization_config")) {
    refuse_setting(*quantization, "quantisation");
  }
  if (const auto activation = config.find("hidden_act")) {
    const std::string& name = activation->as_string();
    if (name != "silu" && name != "swish")
      refuse_setting(*activation, "the activation " + quote(name));
  }
  check_rope(config);
  check_full_attention(config);
}

SourceModel model_from_config(const JsonField& config, TensorTable tensors,
                              const std::filesystem::path& folder) {
  SourceModel model{.architecture = config.at("model_type").as_string()};
  model.shape = shape_from_config(config, model.architecture);
  model.shape.tied = is_set(config, "tie_word_embeddings") && !tensors.contains("lm_head.weight");
  model.context_length =
      size_or(config, "max_position_embeddings", model.architecture == "llama" ? 2048 : 32'768);
  // Old checkpoints hold RoPE's frequencies, which follow from the settings.
  std::erase_if(tensors, [](const auto& entry) { return entry.first.ends_with(".inv_freq"); });
  model.weights = match_weights(model.shape, std::move(tensors), TensorNaming::HuggingFace, folder);
  return model;
}

}  // namespace calrt::tools
