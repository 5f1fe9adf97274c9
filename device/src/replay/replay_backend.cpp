#include "registry/backends.h"
#include "support/fail.h"

namespace calrt {

Backend replay_backend() {
  return {.name = "replay",
          .probe =
              [] {
                return Availability{false, "not implemented"};
              },
          .open = [](const DeviceUri&) -> std::shared_ptr<DeviceIo> {
            fail(ErrorCode::Unsupported, "the replay device is not implemented");
          }};
}

}  // namespace calrt
