#include "registry/backends.h"
#include "support/fail.h"

namespace calrt {

Backend fake_backend() {
  return {.name = "fake",
          .probe =
              [] {
                return Availability{false, "not implemented"};
              },
          .open = [](const DeviceUri&) -> std::shared_ptr<DeviceIo> {
            fail(ErrorCode::Unsupported, "the fake device is not implemented");
          }};
}

}  // namespace calrt
