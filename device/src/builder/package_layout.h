#pragma once

#include <string_view>

#include "calrt/device/package_builder.h"

namespace calrt {

/// The compiler version in a built package's manifest.
inline constexpr std::string_view kSyntheticCompiler = "calrt-synthetic";

/// Gives every tensor, register and weight of a spec its place. InvalidArgument for a bad spec.
Calbin lay_out_package(const PackageSpec& spec);

}  // namespace calrt
