#pragma once

#include <string>

#include "calrt/progress.h"

namespace calrt::tools {

/// Draws a bar on stderr and wipes it when the work is done. Empty unless stderr is a terminal.
/// It counts bytes, unless a `unit` is named.
ProgressCallback progress_bar(std::string label, std::string unit = {});

}  // namespace calrt::tools
