#pragma once

#include <span>
#include <string>

#include "calrt/device_io.h"

// Each call as a recording spells it. Two calls are the same if their texts are, so any change
// here needs a new kRecordingVersion. Paths, fingerprints, line numbers and timeouts are left out.
namespace calrt::call_text {

std::string attach(const PackageDescription& package);
std::string load(const GraphDescription& graph);
std::string write(DeviceAddress to, std::span<const std::byte> bytes);
std::string read(DeviceAddress from, std::uint64_t size, Stride stride);
std::string copy(DeviceAddress from, DeviceAddress to, std::uint64_t size);
std::string submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs);
std::string wait(JobId job);
std::string reset_row(std::uint32_t row);
inline constexpr std::string_view kReset = "reset";
/// Starts the text of any run of writes to weights, and is all of it if one of them failed.
inline constexpr std::string_view kWeights = "weights";

}  // namespace calrt::call_text
