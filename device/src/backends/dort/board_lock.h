#pragma once

#include <chrono>
#include <filesystem>

#include "files/descriptor.h"

namespace calrt {

/// Takes the flock that users of a board share, making the file if it is missing, and holds it
/// until the result goes. DeviceBusy if another holds it for longer than `wait`.
Descriptor lock_board(const std::filesystem::path& path, std::chrono::milliseconds wait);

/// dort's own lock where its folder exists. Where it does not, nobody can hold it, so `fallback`
/// keeps at least CALRT's processes apart.
std::filesystem::path default_board_lock(const std::filesystem::path& usual,
                                         const std::filesystem::path& fallback);

}  // namespace calrt
