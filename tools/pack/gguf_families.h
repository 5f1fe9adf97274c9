#pragma once

#include <string_view>

#include "pack/gguf_settings.h"
#include "reference_format/model.h"

namespace calrt::tools {

/// What llama.cpp calls an architecture.
struct GgufFamily {
  std::string_view architecture;
  /// Adds what is particular to it to the sizes that all state.
  void (*describe)(const GgufSettings& settings, ModelShape& shape);
  bool interleaved = false;  ///< As SourceWeight::interleaved, of queries and keys.
};

/// Unsupported, naming those that there are, for any other.
const GgufFamily& find_gguf_family(const GgufFile& file);

/// Needs no tensor but the embedding. Absent settings have the values that llama.cpp gives them.
ModelShape describe_gguf_model(const GgufFamily& family, const GgufSettings& settings);

/// A sliding window that the file states without saying which of the model's layers have it.
std::optional<std::uint32_t> find_unplaced_window(const GgufSettings& settings,
                                                  const ModelShape& shape);

}  // namespace calrt::tools
