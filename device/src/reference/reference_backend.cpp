#include "registry/backends.h"
#include "support/fail.h"

namespace calrt {

Backend reference_backend() {
  return {.name = "reference",
          .probe =
              [] {
                return Availability{false, "not implemented"};
              },
          .open = [](const DeviceUri&) -> std::shared_ptr<DeviceIo> {
            fail(ErrorCode::Unsupported, "the reference device is not implemented");
          }};
}

}  // namespace calrt
