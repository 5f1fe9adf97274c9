#pragma once

#include <cstddef>
#include <cstdint>

// The limits on a package, as docs/limits.md states them.
namespace calrt {

/// Of all its manifests together, so that many submodels cannot multiply them.
inline constexpr std::uint64_t kMaxManifestBytes = std::uint64_t{16} << 20;
inline constexpr std::uint64_t kMaxManifestLines = 100'000;

inline constexpr std::size_t kMaxManifestLineBytes = std::size_t{64} << 10;
/// Between brackets: a shape's dimensions, or a submodel's units.
inline constexpr std::size_t kMaxManifestListItems = 16;
inline constexpr std::size_t kMaxSubmodels = 1024;
inline constexpr std::uint64_t kMaxSettingsBytes = std::uint64_t{1} << 20;

/// Further findings of the same code are only counted.
inline constexpr std::size_t kMaxFindingsPerCode = 100;

}  // namespace calrt
