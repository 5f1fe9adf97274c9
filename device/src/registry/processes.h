#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "status/status.h"

namespace calrt {

/// As much as /proc tells.
ProcessInfo process_info(std::uint32_t pid);

/// The processes that hold an flock on a file, as far as /proc tells. It takes no lock.
std::vector<ProcessInfo> lock_holders(const std::filesystem::path& path);

}  // namespace calrt
