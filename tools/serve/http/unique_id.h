#pragma once

#include <random>
#include <string>

#include <fmt/format.h>

namespace calrt::tools {

/// 24 hexadecimal digits that nobody can guess.
inline std::string unique_id() {
  thread_local std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace calrt::tools
