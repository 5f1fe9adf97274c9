#pragma once

#include <optional>
#include <string>

#include "calrt/runtime.h"
#include "deploy/weight_source.h"

namespace calrt {

/// Real images and streams have a few MiB.
inline constexpr std::uint64_t kMaxGraphProgramBytes = std::uint64_t{1} << 30;

/// Puts a package's weights and graphs on a device, as often as needed.
class Deployer {
 public:
  /// BadPackage if the package has an error finding. The arguments must outlive the object.
  Deployer(const Calbin& package, const RuntimeOptions& options, RuntimeStats& stats);

  /// Attaches the package, and writes its weights unless they are in place.
  void deploy_weights(DeviceIo& device);

  /// Reads a graph's images and streams.
  GraphDescription describe(const Submodel& submodel,
                            const std::optional<LanguageContract>& language) const;

  /// BadPackage if the package's files are no longer those that were first deployed.
  void check_unchanged() const;

 private:
  const Calbin& package_;
  const RuntimeOptions& options_;
  RuntimeStats& stats_;
  PackageDescription description_;
  WeightSource weights_;
};

/// The bytes that the weights and these graphs' tensors take, on all chiplets.
std::uint64_t device_memory_of(const Calbin& package, std::span<const Submodel* const> graphs);

}  // namespace calrt
