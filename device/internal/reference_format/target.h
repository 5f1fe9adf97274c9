#pragma once

#include <string_view>

namespace calrt {

struct Calbin;
struct DeviceCapabilities;

/// The target that calrt-pack writes into a model manifest, as in "device0: [calrt-reference]".
inline constexpr std::string_view kReferenceTarget = "calrt-reference";

/// DeviceRefused if `device` is the reference device and the package lacks that target. The device
/// itself can tell only from a graph, which comes after all the weights.
void check_reference_target(const DeviceCapabilities& device, const Calbin& package);

}  // namespace calrt
