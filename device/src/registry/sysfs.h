#pragma once

#include <filesystem>
#include <string>

namespace calrt {

/// The text of a sysfs attribute, trimmed; empty if it cannot be read.
std::string read_sysfs(const std::filesystem::path& path);

}  // namespace calrt
