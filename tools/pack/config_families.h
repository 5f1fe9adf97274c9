#pragma once

#include <string_view>

#include "pack/config_settings.h"
#include "reference_format/model.h"

namespace calrt::tools {

/// How one `model_type` of `transformers` maps onto a ModelShape.
struct ModelFamily {
  std::string_view type;
  /// The type of a model that also sees or hears, and has this one in its `text_config`.
  std::string_view multimodal_type;
  /// A JSON object with the values that `transformers` gives absent settings.
  std::string_view defaults;
  /// Turns what all families have in common into this one.
  void (*describe)(const ConfigSettings& config, ModelShape& shape);
  std::string_view activation_key = "hidden_act";
};

/// Unsupported, with the list of families, for an unknown type.
const ModelFamily& find_family(const JsonField& model_type);

/// The shape has no problem. Whether it is tied depends on the tensors, and is left open.
ModelShape describe_model(const ModelFamily& family, const ConfigSettings& config,
                          const JsonField& blamed);

}  // namespace calrt::tools
