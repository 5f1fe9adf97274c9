#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "calrt/chain.h"
#include "run/run_options.h"
#include "tensor/tensor_file.h"

namespace calrt::tools {

/// A tensor and its file.
struct PortFile {
  TensorPort port;
  std::filesystem::path path;
};

/// A run of graphs as the command line gives it, checked before any tensor's file is opened.
struct GraphRequest {
  explicit GraphRequest(const RunOptions& options);

  /// Usage unless each input has one file.
  void require_every_input() const;

  Chain chain;
  std::vector<PortFile> inputs;   ///< Of the first stage.
  std::vector<PortFile> outputs;  ///< Of the last, as are the expected ones.
  std::vector<PortFile> expected;
};

}  // namespace calrt::tools
