#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "pack/source_model.h"

namespace calrt::tools {

/// How a source names its tensors.
struct TensorNaming {
  bool gguf = false;
  std::string_view body;  ///< What every name starts with, but for the output matrix's.
  std::string_view head;  ///< What that one starts with.
};

/// Finds each weight of the shape among the tensors, and leaves none over that the model would use.
std::vector<SourceWeight> match_weights(const ModelShape& shape, const TensorTable& tensors,
                                        const TensorNaming& naming,
                                        const std::filesystem::path& source);

}  // namespace calrt::tools
