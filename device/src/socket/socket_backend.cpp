#include "registry/backends.h"
#include "support/fail.h"

namespace calrt {

Backend socket_backend() {
  return {.name = "socket",
          .probe =
              [] {
                return Availability{false, "not implemented"};
              },
          .open = [](const DeviceUri&) -> std::shared_ptr<DeviceIo> {
            fail(ErrorCode::Unsupported, "the socket device is not implemented");
          }};
}

}  // namespace calrt
