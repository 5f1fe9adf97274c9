#pragma once

#include <cstdint>
#include <functional>

namespace calrt {

/// Told how many of a long transfer's bytes are done, on the thread that does the work. It may
/// throw to stop the work.
using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;

}  // namespace calrt
