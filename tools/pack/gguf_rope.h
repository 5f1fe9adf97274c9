#pragma once

#include <cstdint>

#include "pack/gguf_settings.h"
#include "reference_format/model.h"

// RoPE's settings in a GGUF file.
namespace calrt::tools {

/// Of the layers that see all tokens, with its scaling and the divisors of kRopeTensor.
Rope read_gguf_rope(const GgufSettings& settings, std::uint32_t head_size);

/// The stated context, or the longer one that YaRN stretches the original to.
std::uint32_t read_gguf_context_length(const GgufSettings& settings);

}  // namespace calrt::tools
