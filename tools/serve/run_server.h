#pragma once

#include "serve/server_options.h"

namespace calrt::tools {

/// Serves until SIGTERM or SIGINT, drains, and returns the exit status.
int run_server(ServerOptions& options, bool as_json);

}  // namespace calrt::tools
