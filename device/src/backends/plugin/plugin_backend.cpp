#include "backends/plugin/plugin_device.h"
#include "backends/plugin/plugin_library.h"
#include "registry/backends.h"

namespace calrt {

Backend plugin_backend() {
  return {.name = "plugin",
          .summary = "a driver in a shared library, behind a C ABI",
          .probe =
              [] {
                return Availability{true, "needs path=LIB"};
              },
          .open = [](const DeviceUri& uri) -> std::shared_ptr<DeviceIo> {
            return std::make_shared<PluginDevice>(load_plugin(uri.required_text("path")), uri);
          }};
}

}  // namespace calrt
