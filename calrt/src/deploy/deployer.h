#pragma once

#include <optional>
#include <string>

#include "calrt/device_io.h"
#include "calrt/progress.h"
#include "calrt/runtime_stats.h"
#include "deploy/original_bytes.h"
#include "deploy/weight_source.h"

namespace calrt {

struct DeployOptions {
  ParameterMode parameter_mode;
  bool fingerprint_content;
  ProgressCallback progress;
};

/// Puts a package's weights on a device, as often as needed.
class Deployer {
 public:
  /// BadPackage if the package has an error finding. `package` and `stats` must outlive the object.
  Deployer(const Calbin& package, DeployOptions options, RuntimeStats& stats);

  /// Attaches the package, and writes its weights unless they are in place. Like the next, it is a
  /// DeviceTimeout once the thread's WaitWatch gives up.
  void deploy_weights(DeviceIo& device);

  /// BadPackage if the package's files no longer have the bytes that were first deployed. It reads
  /// them only if their fingerprint has changed.
  void check_unchanged();

 private:
  void write_weights(DeviceIo& device);
  std::string fingerprint() const;

  const Calbin& package_;
  DeployOptions options_;
  RuntimeStats& stats_;
  PackageDescription description_;
  WeightSource weights_;
  std::optional<OriginalBytes> original_;  ///< Empty where the fingerprint is of the content.
  std::string refused_fingerprint_;  ///< So that each retry does not read all the files again.
};

/// The bytes that the weights and these graphs' tensors take, on all chiplets.
std::uint64_t device_memory_of(const Calbin& package, std::span<const Submodel* const> graphs);

}  // namespace calrt
