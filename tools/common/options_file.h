#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>

namespace calrt::tools {

inline constexpr std::size_t kMaxOptionsFileBytes = std::size_t{64} << 10;

using OptionTaker = std::function<void(const std::string& name, const std::string& value)>;

/// Gives `take` each NAME = VALUE, without its quotes and comment. Any Error, those of `take`
/// too, becomes a usage error that names the file and the line. None quotes a line, which may hold
/// a key.
void read_options_file(const std::filesystem::path& path, const OptionTaker& take);

/// Refuses a file that says it is in a format that this release does not know.
void require_options_version(const std::string& given);

}  // namespace calrt::tools
