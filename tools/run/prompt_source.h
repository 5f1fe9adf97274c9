#pragma once

#include <optional>
#include <string>

#include "run/run_options.h"

namespace calrt::tools {

/// About four million tokens, which is beyond any context.
inline constexpr std::uint64_t kMaxPromptBytes = 16 << 20;

/// The text of --prompt or --prompt-file, if either is given. A file's last line ends are dropped.
std::optional<std::string> read_prompt(const RunOptions& options);

/// The next line of stdin, without its line end; empty at the end.
std::optional<std::string> read_piped_line();

}  // namespace calrt::tools
