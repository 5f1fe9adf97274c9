#pragma once

#include <memory>

namespace spdlog {
class logger;
}

namespace calrt {

/// Sends CALRT's log to `logger`. The default, null, logs nothing. Safe from any thread.
void set_logger(std::shared_ptr<spdlog::logger> logger);

}  // namespace calrt
