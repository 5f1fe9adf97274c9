// A model from a Hugging Face folder's config.json and the names of its tensors.

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "pack/config_families.h"
#include "pack/config_rope.h"
#include "pack/source_model.h"
#include "pack/tensor_names.h"

namespace calrt::tools {
namespace {

/// A model that also sees or hears keeps its text model in one of two places.
TensorNaming find_naming(const TensorTable& tensors) {
  for (const TensorNaming& naming :
       {TensorNaming{.body = "model.language_model."},
        TensorNaming{.body = "language_model.model.", .head = "language_model."}}) {
    if (tensors.contains(fmt::format("{}embed_tokens.weight", naming.body))) return naming;
  }
  return {.body = "model."};
}

bool is_for_images_or_sound(std::string_view name) {
  constexpr std::string_view kWrapper = "model.";
  if (name.starts_with(kWrapper)) name.remove_prefix(kWrapper.size());
  return std::ranges::any_of(std::array{"vision_tower.", "audio_tower.", "embed_vision.",
                                        "embed_audio.", "multi_modal_projector."},
                             [&](const char* part) { return name.starts_with(part); });
}

}  // namespace

SourceModel describe_source(const JsonField& root) {
  SourceModel model{.architecture = root.at("model_type").as_string()};
  const JsonField type = root.at("model_type");
  const ModelFamily& family = find_family(type);
  const JsonField text = model.architecture == family.type ? root : root.at("text_config");
  if (const auto quantization = ConfigSettings({root, text}).find("quantization_config")) {
    refuse_setting(*quantization, "quantisation");
  }
  const auto defaults = JsonDocument::parse(
      family.defaults, fmt::format("config.json, by the defaults of {}", family.type));
  const ConfigSettings config({text, defaults.root()});
  model.shape = describe_model(family, config, text);
  model.shape.tied = ConfigSettings({root, text, defaults.root()}).is_set("tie_word_embeddings");
  model.context_length = read_context_length(config);
  return model;
}

SourceModel model_from_config(const JsonField& config, TensorTable tensors,
                              const std::filesystem::path& folder) {
  SourceModel model = describe_source(config);
  const TensorNaming naming = find_naming(tensors);
  if (tensors.contains(fmt::format("{}lm_head.weight", naming.head))) model.shape.tied = false;
  const bool multimodal = config.find("text_config").has_value();
  std::erase_if(tensors, [&](const auto& entry) {
    // Old checkpoints hold RoPE's frequencies, which follow from the settings.
    return entry.first.ends_with(".inv_freq") ||
           (multimodal && is_for_images_or_sound(entry.first));
  });
  model.weights = match_weights(model.shape, tensors, naming, folder);
  return model;
}

}  // namespace calrt::tools
