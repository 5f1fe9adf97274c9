#pragma once

#include <optional>

#include "calrt/device_io.h"
#include "calrt/error.h"

namespace calrt::test {

/// The kinds of run that the seeds of the link and of recordings hold.
enum class DeviceScript : std::uint8_t { Flat, Tiled, Sampling, OtherGraph };

/// Makes every kind of call, on a package of a few KiB, and goes on after a failure. Returns the
/// first one.
std::optional<Error> run_device_script(DeviceIo& device, DeviceScript script);

}  // namespace calrt::test
