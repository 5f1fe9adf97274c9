#include "registry/backends.h"
#include "support/fail.h"

namespace calrt {

Backend plugin_backend() {
  return {.name = "plugin",
          .probe =
              [] {
                return Availability{false, "not implemented"};
              },
          .open = [](const DeviceUri&) -> std::shared_ptr<DeviceIo> {
            fail(ErrorCode::Unsupported, "the plugin device is not implemented");
          }};
}

}  // namespace calrt
