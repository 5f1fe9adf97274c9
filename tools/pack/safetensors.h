#pragma once

#include "pack/tensor_file.h"

namespace calrt::tools {

/// Reads the header of one safetensors file, and none of its data.
TensorTable parse_safetensors(const ByteSource& source);

/// The tensors of a Hugging Face folder: model.safetensors, or else the shards that
/// model.safetensors.index.json lists.
TensorTable read_safetensors_folder(const std::filesystem::path& folder);

}  // namespace calrt::tools
