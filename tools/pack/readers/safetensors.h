#pragma once

#include <set>

#include "json/json.h"
#include "pack/readers/tensor_file.h"

namespace calrt::tools {

/// Reads the header of one safetensors file, and none of its data.
TensorTable parse_safetensors(const ByteSource& source);

/// The files that a model.safetensors.index.json names. Each lies beside it.
std::set<std::string> shards_listed_in(const JsonField& index);

bool has_safetensors(const std::filesystem::path& folder);

/// The tensors of a Hugging Face folder: model.safetensors, or else the shards that
/// model.safetensors.index.json lists.
TensorTable read_safetensors_folder(const std::filesystem::path& folder);

}  // namespace calrt::tools
