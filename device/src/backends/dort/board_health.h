#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "backends/dort/dort_options.h"
#include "status/status.h"

namespace calrt {

/// What a table says of board `index`. Whatever it does not say in the known words stays empty.
BoardHealth parse_board_health(std::string_view table, std::uint32_t index);

/// Runs `dort device`. DeviceUnavailable if that fails without a table that says why, and
/// DeviceTimeout if the thread's WaitWatch gives up.
BoardHealth query_board(const DortOptions& options, std::chrono::seconds timeout);

/// Why the board cannot be used, and what a person should do; empty if nothing says so.
std::string fault_in(const BoardHealth& health);

/// What keeps the table from showing that the board is well; empty if it shows that.
std::string doubt_about(const BoardHealth& health);

}  // namespace calrt
