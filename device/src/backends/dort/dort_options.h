#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace calrt {

/// docs/dort.md describes them.
struct DortOptions {
  std::filesystem::path program;
  std::uint32_t index = 0;
  std::optional<std::filesystem::path> lock_file;
  std::optional<std::filesystem::path> lock_folder;  ///< Where the site's locks are.
  std::chrono::milliseconds lock_wait{0};
  bool may_kill = false;
  bool may_retry = false;
  bool runs_ahead = true;
};

}  // namespace calrt
