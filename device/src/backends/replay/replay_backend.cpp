#include "backends/replay/replay_device.h"
#include "registry/backends.h"

namespace calrt {

Backend replay_backend() {
  return {.name = "replay",
          .summary = "plays back a recorded run, and reports the first call that differs",
          .probe =
              [] {
                return Availability{true, "needs path=FILE"};
              },
          .open = [](const DeviceUri& uri) -> std::shared_ptr<DeviceIo> {
            uri.allow_only({"path"});
            return std::make_shared<ReplayDevice>(ByteSource::open(uri.required_text("path")));
          }};
}

}  // namespace calrt
