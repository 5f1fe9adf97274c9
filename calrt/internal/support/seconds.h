#pragma once

#include <chrono>

namespace calrt {

constexpr double to_seconds(std::chrono::duration<double> time) { return time.count(); }

}  // namespace calrt
