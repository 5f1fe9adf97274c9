#pragma once

#include <string>

#include "calrt/progress.h"

namespace calrt::tools {

/// Draws a bar on stderr and wipes it when the work is done. Empty unless stderr is a terminal.
ProgressCallback progress_bar(std::string label);

}  // namespace calrt::tools
