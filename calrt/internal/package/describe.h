#pragma once

#include "calrt/description.h"

namespace calrt {

/// Real images and streams have a few MiB.
inline constexpr std::uint64_t kMaxProgramBytesPerGraph = std::uint64_t{1} << 30;

/// LimitExceeded past that, from the files' sizes alone.
void require_programs_within_limit(const Calbin& package, const Submodel& submodel);

/// With an empty fingerprint.
PackageDescription describe_package(const Calbin& package);

/// Reads the graph's images and streams.
GraphDescription describe_graph(const Calbin& package, const Submodel& submodel,
                                const std::optional<LanguageContract>& language);

}  // namespace calrt
