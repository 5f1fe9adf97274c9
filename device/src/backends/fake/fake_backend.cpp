#include "backends/fake/fake_options.h"
#include "calrt/error.h"
#include "registry/backends.h"

namespace calrt {
namespace {

std::shared_ptr<DeviceIo> open_fake(const DeviceUri& uri) {
  try {
    return std::make_shared<FakeDevice>(parse_fake_options(uri));
  } catch (const Error& error) {
    // These options were typed, not computed.
    if (error.code() == ErrorCode::InvalidArgument) throw Error(ErrorCode::Usage, error.what());
    throw;
  }
}

}  // namespace

Backend fake_backend() {
  return {.name = "fake",
          .summary = "a strict test device; its output is a hash, not a model's",
          .probe = [] { return Availability{}; },
          .open = open_fake};
}

}  // namespace calrt
