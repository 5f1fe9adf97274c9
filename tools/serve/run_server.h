#pragma once

#include "serve/server_options.h"

namespace calrt::tools {

/// The exit status after a fault that a person is to look at, before anything is started again.
inline constexpr int kDoNotRestart = 5;

/// Serves until SIGTERM or SIGINT, or until no device can ever recover. It then drains, and returns
/// the exit status.
int run_server(ServerOptions& options, const CommandLine& command);

}  // namespace calrt::tools
