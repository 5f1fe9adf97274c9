#pragma once

#include "run/run_options.h"

namespace calrt::tools {

/// Runs one job on any graph, from files to files. Returns the exit status.
int run_graph(RunOptions& options);

}  // namespace calrt::tools
