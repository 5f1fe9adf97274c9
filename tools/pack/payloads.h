#pragma once

#include "pack/layout.h"

namespace calrt::tools {

std::uint64_t weight_bytes_of(const Calbin& package);

/// Writes the weight blocks, images and streams below the package's root, a few megabytes at a
/// time.
void write_payloads(const SourceModel& model, const PackageLayout& layout,
                    const ProgressCallback& progress);

}  // namespace calrt::tools
