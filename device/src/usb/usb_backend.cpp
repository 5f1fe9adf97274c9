#include "registry/backends.h"
#include "support/fail.h"

namespace calrt {

Backend usb_backend() {
  return {.name = "usb",
          .probe =
              [] {
                return Availability{false, "not implemented"};
              },
          .open = [](const DeviceUri&) -> std::shared_ptr<DeviceIo> {
            fail(ErrorCode::Unsupported, "the usb device is not implemented");
          }};
}

}  // namespace calrt
