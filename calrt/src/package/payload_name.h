#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

namespace calrt {

/// Judged by the name alone: a symbolic link to a file elsewhere is normal.
inline bool leads_out_of_package(const std::string& name) {
  const std::filesystem::path path(name);
  return path.is_absolute() || name.find('\0') != std::string::npos ||
         std::find(path.begin(), path.end(), "..") != path.end();
}

}  // namespace calrt
