#pragma once

#include "calrt/description.h"

namespace calrt {

/// Real images and streams have a few MiB.
inline constexpr std::uint64_t kMaxProgramBytesPerGraph = std::uint64_t{1} << 30;

/// With an empty fingerprint.
PackageDescription describe_package(const Calbin& package);

/// Reads the graph's images and streams.
GraphDescription describe_graph(const Calbin& package, const Submodel& submodel,
                                const std::optional<LanguageContract>& language);

}  // namespace calrt
