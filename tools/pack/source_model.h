#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "json/json.h"
#include "pack/readers/gguf.h"
#include "pack/readers/tensor_file.h"
#include "reference_format/model.h"

namespace calrt::tools {

struct SourcePart {
  std::filesystem::path file;
  std::uint64_t offset = 0;
  std::vector<std::byte> pattern;  ///< As in SourceTensor.
};

/// A weight where its source holds it.
struct SourceWeight {
  WeightSpec spec;
  WeightType type = WeightType::F32;
  std::vector<SourcePart> parts;  ///< Of equal size: the whole, or one for each expert.
  /// Whether the two halves of each head's rows are interleaved, as llama.cpp leaves Llama's
  /// queries and keys so that RoPE's pairs are neighbours.
  bool interleaved = false;

  std::uint64_t part_bytes() const { return spec.byte_size(type) / parts.size(); }
};

/// A model that can be packed. Nothing of its weights has been read but where they are.
struct SourceModel {
  std::string architecture;  ///< As its source names it.
  ModelShape shape;
  std::uint32_t context_length = 0;
  std::vector<SourceWeight> weights;  ///< One for each of weights_of(shape), in that order.

  /// The header of a GGUF source, which states what a Hugging Face folder has text files for.
  std::optional<GgufFile> gguf;
};

/// Reads a Hugging Face folder or a GGUF file. Unsupported, naming the cause, for an architecture,
/// a setting, a tensor or a type that the reference device would not compute as the model's makers
/// do.
SourceModel read_source_model(const std::filesystem::path& source);

/// Its steps, on what has been parsed. `folder` is only for messages.
/// describe_source() gives all but the weights, and needs no tensors.
SourceModel describe_source(const JsonField& root);
SourceModel model_from_config(const JsonField& config, TensorTable tensors,
                              const std::filesystem::path& folder);
SourceModel model_from_gguf(const GgufFile& file);

/// Has the last `count` layers use the keys and values of the last layer with their window that has
/// its own. Says why if they cannot.
std::optional<std::string> share_last_keys(ModelShape& shape, std::uint32_t count);

}  // namespace calrt::tools
