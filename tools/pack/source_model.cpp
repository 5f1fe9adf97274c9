#include "pack/source_model.h"

#include <algorithm>

#include "model/model_files.h"
#include "pack/readers/irpa.h"
#include "pack/readers/safetensors.h"
#include "support/fail.h"

namespace calrt::tools {

SourceModel read_source_model(const std::filesystem::path& source) {
  if (!std::filesystem::is_directory(source)) {
    GgufFile file = read_gguf(source);
    SourceModel model = model_from_gguf(file);
    model.gguf = std::move(file);
    return model;
  }
  const auto config = load_config_file(source / "config.json");
  if (!config && is_present(source / "snapshots")) {
    fail(ErrorCode::BadInput,
         "{}: is a model's place in the Hugging Face cache; name a folder in its snapshots, or a "
         "GGUF file there",
         source.string());
  }
  if (!config) {
    fail(ErrorCode::BadInput,
         "{}: has no config.json; name a Hugging Face model's folder, or a GGUF file itself",
         source.string());
  }
  // Nobody should fetch gigabytes of weights only to hear that the model is not supported.
  describe_source(config->root());
  auto tensors = has_safetensors(source) ? std::nullopt : read_irpa_folder(source, config->root());
  if (!tensors) tensors = read_safetensors_folder(source);
  return model_from_config(config->root(), std::move(*tensors), source);
}

std::optional<std::string> share_last_keys(ModelShape& shape, std::uint32_t count) {
  const auto all = static_cast<std::uint32_t>(shape.layers.size());
  const std::uint32_t own = all - std::min(all, count);
  for (std::uint32_t index = own; index < all; ++index) {
    LayerShape& layer = shape.layers[index];
    for (std::uint32_t source = 0; source < own; ++source) {
      if (shape.layers[source].window == layer.window) layer.kv_layers_back = index - source;
    }
    if (layer.kv_layers_back == 0) return fmt::format("leaves layer {} no keys to share", index);
  }
  return std::nullopt;
}

}  // namespace calrt::tools
