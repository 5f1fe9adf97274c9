#pragma once

#include <string>

#include "calrt/device/registry.h"
#include "common/command_line.h"

namespace calrt::tools {

/// Adds the argument that names a device. It is mandatory unless $CALRT_DEVICE stands in for it.
inline void add_device_argument(Options& options, const std::string& name, std::string& uri,
                                const std::string& help) {
  options.text(name, name == "URI" ? "" : "URI", uri, help + " (default $CALRT_DEVICE)");
  uri = device_from_environment().value_or("");
  if (uri.empty()) options.require(name);
}

}  // namespace calrt::tools
