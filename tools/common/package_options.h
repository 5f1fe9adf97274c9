#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "calrt/calbin.h"
#include "common/command_line.h"

namespace calrt::tools {

/// The options that name a package and complete it: DIR, --vocab, --logits-type, --tensor and
/// --parameters.
struct PackageOptions {
  std::filesystem::path folder;
  Settings overrides;
  std::vector<std::string> parameters;

  /// DIR is optional unless the caller requires it.
  void add_to(Options& options);

  /// Loads the package, with its weight files where --parameters says and the views of --tensor.
  Calbin load() const;
};

/// Gives a package the views of --tensor. BadInput for one that names no tensor or does not fit.
void give_views(Calbin& package, const TensorViews& views);

}  // namespace calrt::tools
