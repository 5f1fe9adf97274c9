#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace calrt::tools {

/// Whether `path` is a pipe or a terminal, as /dev/stdin and a shell's <(command) usually are.
bool is_piped(const std::filesystem::path& path);

/// All that comes from such a path. LimitExceeded once that is over `max_bytes`.
std::string read_piped(const std::filesystem::path& path, std::uint64_t max_bytes);

}  // namespace calrt::tools
