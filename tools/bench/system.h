#pragma once

#include <string>
#include <vector>

namespace calrt::tools {

/// Runs a baseline program, without a shell and with its output sent to stderr. Io if it fails.
void run_baseline(std::vector<std::string> command);

}  // namespace calrt::tools
