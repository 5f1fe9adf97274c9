#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "calrt/calbin.h"

// Weight files that a user keeps elsewhere, as said on a command line or through a binding.
namespace calrt {

/// As the manifest has them, sorted, and each once.
std::vector<std::string> weight_file_names(const Calbin& package);

/// BadInput if the package has no weight file of that name.
void set_weight_file(Calbin& package, const std::string& name, const std::filesystem::path& path);

}  // namespace calrt
