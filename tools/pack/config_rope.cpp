#include "pack/config_rope.h"

#include <string>

#include <fmt/format.h>

#include "pack/rope_scaling.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// rope_scaling, the older name, takes the place of all of rope_parameters unless it is empty.
std::optional<JsonField> find_rope_object(const ConfigSettings& config) {
  auto scaling = config.find("rope_scaling");
  return scaling && !scaling->members().empty() ? scaling : config.find("rope_parameters");
}

void check_flat(const std::optional<JsonField>& rope) {
  if (!rope) return;
  for (const auto& [layer_type, settings] : rope->members()) {
    if (settings.is_object()) refuse_setting(settings, "RoPE for each type of layer");
  }
}

std::optional<JsonField> find_rope_type(const ConfigSettings& rope) {
  return rope.find("rope_type") ? rope.find("rope_type") : rope.find("type");
}

double original_context_of(const ConfigSettings& config, const ConfigSettings& rope) {
  constexpr std::string_view kKey = "original_max_position_embeddings";
  return config.size(kKey, rope.size(kKey, config.size("max_position_embeddings")));
}

YarnScaling read_yarn_scaling(const ConfigSettings& config, const ConfigSettings& rope) {
  const double original = original_context_of(config, rope);
  return {.factor = rope.is_null("factor") ? config.size("max_position_embeddings") / original
                                           : rope.factor("factor"),
          .original_context = original,
          .low_turns = rope.factor("beta_slow", 1),
          .high_turns = rope.factor("beta_fast", 32),
          .whole_pairs = !rope.find("truncate") || rope.is_set("truncate")};
}

double read_yarn_scale(const ConfigSettings& rope, double factor) {
  const double above = rope.real("mscale", 0);
  const double below = rope.real("mscale_all_dim", 0);
  return rope.factor("attention_factor", above != 0 && below != 0
                                             ? yarn_scale(factor, above) / yarn_scale(factor, below)
                                             : yarn_scale(factor));
}

Rope scaled_rope(const ConfigSettings& config, const ConfigSettings& rope, double default_base,
                 std::uint32_t head_size) {
  if (config.is_set("rope_interleaved")) {
    refuse_setting(config.at("rope_interleaved"), "interleaved RoPE");
  }
  const auto base = static_cast<float>(rope.real("rope_theta", default_base));
  const auto type = find_rope_type(rope);
  const std::string name = type ? type->as_string() : "default";
  const ConfigSettings& partial = rope.find("partial_rotary_factor") ? rope : config;
  const double share = partial.real("partial_rotary_factor", 1);
  if (name == "proportional" ? share < 0 || share > 1 : share != 1) {
    refuse_setting(partial.at("partial_rotary_factor"), "RoPE on part of a head");
  }
  if (!type && rope.real("factor", 1) != 1) {
    refuse_setting(rope.at("factor"), "RoPE scaling without a rope_type");
  }
  if (name == "default") return {.base = base};
  if (head_size > kMaxScaledHeadSize) {
    refuse_setting(*type, fmt::format("RoPE scaling of a head of over {}", kMaxScaledHeadSize));
  }
  if (name == "linear") return linear_rope(base, head_size, rope.factor("factor"));
  if (name == "proportional") return linear_rope(base, head_size, rope.factor("factor", 1), share);
  if (name == "llama3") {
    return llama3_rope(base, head_size,
                       {rope.factor("factor"), original_context_of(config, rope),
                        rope.factor("low_freq_factor"), rope.factor("high_freq_factor")});
  }
  if (name != "yarn") refuse_setting(*type, "the RoPE scaling " + quote(name));
  const YarnScaling scaling = read_yarn_scaling(config, rope);
  Rope yarn = yarn_rope(base, head_size, scaling);
  yarn.scale = static_cast<float>(read_yarn_scale(rope, scaling.factor));
  return yarn;
}

}  // namespace

Rope read_rope(const ConfigSettings& config, std::uint32_t head_size) {
  const auto object = find_rope_object(config);
  check_flat(object);
  return scaled_rope(config, ConfigSettings({object}), config.real("rope_theta", 10'000),
                     head_size);
}

Rope read_rope_of_layer(const ConfigSettings& config, const LayerShape& layer) {
  const bool slides = layer.window > 0;
  std::optional<JsonField> own;
  if (const auto all = config.find("rope_parameters")) {
    for (const auto& [key, settings] : all->members()) {
      if (!settings.is_object()) refuse_setting(settings, "RoPE that is not by type of layer");
    }
    own = all->find(slides ? "sliding_attention" : "full_attention");
  }
  const auto scaling = slides ? std::nullopt : config.find("rope_scaling");
  check_flat(scaling);
  const double base =
      slides ? config.real("rope_local_base_freq", 10'000) : config.real("rope_theta", 1'000'000);
  return scaled_rope(config, ConfigSettings({scaling, own}), base, layer.head_size);
}

std::uint32_t read_context_length(const ConfigSettings& config) {
  const std::uint32_t stated = config.size("max_position_embeddings");
  const ConfigSettings rope({find_rope_object(config)});
  const auto type = find_rope_type(rope);
  if (!type || type->as_string() != "yarn" || !rope.find("original_max_position_embeddings")) {
    return stated;
  }
  return yarn_context_length(read_yarn_scaling(config, rope), stated);
}

}  // namespace calrt::tools
