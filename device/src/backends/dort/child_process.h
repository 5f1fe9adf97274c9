#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace calrt {

struct ChildOutcome {
  bool timed_out = false;
  std::string failure;  ///< Such as "exited with status 2"; empty after success.
  std::string errors;   ///< The end of what it wrote to stderr.
};

/// An executable file: `name` itself if it has a slash, otherwise the first in the absolute folders
/// of `search_path`.
std::optional<std::filesystem::path> find_program(std::string_view name,
                                                  std::string_view search_path);

/// Runs `arguments[0]` with no shell and no stdin or stdout, in a process group of its own. The
/// whole group is ended at the deadline, when a WaitWatch gives up or when the program exits, and
/// the program also when this process dies.
ChildOutcome run_child(std::vector<std::string> arguments,
                       std::chrono::steady_clock::time_point deadline);

}  // namespace calrt
