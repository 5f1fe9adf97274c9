#pragma once

#include "run/run_options.h"

namespace calrt::tools {

/// Answers one prompt, or converses. Returns the exit status.
int run_language_model(RunOptions& options);

}  // namespace calrt::tools
