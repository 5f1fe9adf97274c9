#include "reference_format/target.h"

#include <algorithm>

#include "calrt/calbin.h"
#include "calrt/device_io.h"
#include "support/fail.h"

namespace calrt {

void check_reference_target(const DeviceCapabilities& device, const Calbin& package) {
  if (device.name != "reference" || std::ranges::count(package.targets, kReferenceTarget) > 0)
    return;
  fail(ErrorCode::DeviceRefused,
       "the reference device runs only packages that calrt-pack made, and {} does not have the "
       "target {}; to try it without a board, choose the device \"fake\" (--device fake)",
       package.root.string(), kReferenceTarget);
}

}  // namespace calrt
