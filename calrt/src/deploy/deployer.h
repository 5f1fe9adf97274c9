#pragma once

#include <optional>
#include <string>

#include "calrt/runtime.h"
#include "deploy/weight_source.h"

namespace calrt {

/// Puts a package's weights on a device, as often as needed.
class Deployer {
 public:
  /// BadPackage if the package has an error finding. The arguments must outlive the object.
  Deployer(const Calbin& package, const RuntimeOptions& options, RuntimeStats& stats);

  /// Attaches the package, and writes its weights unless they are in place.
  void deploy_weights(DeviceIo& device);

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
