#include "registry/backends.h"
#include "support/fail.h"

namespace calrt {

Backend dort_backend() {
  return {.name = "dort",
          .probe =
              [] {
                return Availability{false, "not implemented"};
              },
          .open = [](const DeviceUri&) -> std::shared_ptr<DeviceIo> {
            fail(ErrorCode::Unsupported, "the dort device is not implemented");
          }};
}

}  // namespace calrt
