#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/reference/format/model.h"
#include "calrt/data_type.h"
#include "json/json.h"
#include "pack/gguf.h"
#include "pack/tensor_file.h"

namespace calrt::tools {

/// A weight where its source holds it.
struct SourceWeight {
  WeightSpec spec;
  WeightType type = WeightType::F32;
  std::filesystem::path file;
  std::uint64_t offset = 0;
  /// Whether the two halves of each head's rows are interleaved, as llama.cpp leaves Llama's
  /// queries and keys so that RoPE's pairs are neighbours.
  bool interleaved = false;
};

/// A model that can be packed. Nothing of its weights has been read but where they are.
struct SourceModel {
  std::string architecture;  ///< "llama", "qwen2" or "qwen3".
  ModelShape shape;
  std::uint32_t context_length = 0;
  std::vector<SourceWeight> weights;  ///< One for each of weights_of(shape), in that order.

  // What a GGUF file states and a Hugging Face folder has files for.
  std::optional<Token> start_id;
  std::vector<Token> end_ids;
  std::optional<std::string> chat_template;
};

/// Reads a Hugging Face folder or a GGUF file. Unsupported, naming the cause, for an architecture,
/// a setting, a tensor or a type that the reference device would not compute as the model's makers
/// do.
SourceModel read_source_model(const std::filesystem::path& source);

/// Its steps, on what has been parsed. `folder` is only for messages.
void check_supported(const JsonField& config);
SourceModel model_from_config(const JsonField& config, TensorTable tensors,
                              const std::filesystem::path& folder);
SourceModel model_from_gguf(const GgufFile& file);

// What both kinds of source share.

enum class TensorNaming { HuggingFace, Gguf };

/// Why an architecture cannot be packed, or nothing if it can.
std::optional<std::string> find_architecture_problem(std::string_view architecture);

/// Finds each weight of the shape among the tensors, and leaves none over.
std::vector<SourceWeight> match_weights(const ModelShape& shape, TensorTable tensors,
                                        TensorNaming naming, const std::filesystem::path& source);

}  // namespace calrt::tools
