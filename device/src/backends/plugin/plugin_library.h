#pragma once

#include <filesystem>

#include "calrt/device/plugin.h"

namespace calrt {

/// Loads a plugin and gives its checked table. The library stays loaded for good, since a driver
/// may have started threads. DeviceUnavailable if it is no plugin that this CALRT can use.
calrt_plugin load_plugin(const std::filesystem::path& path);

/// A copy of a plugin's table in this version's size, with null for what it is too old to have.
calrt_plugin check_plugin_table(const calrt_plugin* table, const std::string& source);

}  // namespace calrt
