#pragma once

#include <cstdint>

#include "pack/config_settings.h"
#include "reference_format/model.h"

// RoPE's settings in a config.json, found where `transformers` 5 finds them.
namespace calrt::tools {

/// Of a model that has one RoPE for all layers.
Rope read_rope(const ConfigSettings& config, std::uint32_t head_size);
/// Of a model that has one for sliding layers and one for full ones.
Rope read_rope_of_layer(const ConfigSettings& config, const LayerShape& layer);

/// The stated context, or the longer one that YaRN stretches the original to.
std::uint32_t read_context_length(const ConfigSettings& config);

}  // namespace calrt::tools
