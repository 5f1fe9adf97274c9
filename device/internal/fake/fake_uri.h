#pragma once

#include "calrt/device/fake.h"
#include "calrt/device/registry.h"

namespace calrt {

/// The options of a fake:... URI, to which a caller may add functions. Usage for a wrong option;
/// BadInput for a wrong script.
FakeOptions parse_fake_options(const DeviceUri& uri);

}  // namespace calrt
