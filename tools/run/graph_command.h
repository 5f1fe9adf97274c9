#pragma once

#include "run/run_options.h"

namespace calrt::tools {

/// Runs frames through a graph or a chain, from files to files. Returns the exit status.
int run_graph(RunOptions& options);

}  // namespace calrt::tools
