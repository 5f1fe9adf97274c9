#pragma once

#include <array>
#include <vector>

#include "backends/reference/products.h"
#include "backends/simulated/device_memory.h"
#include "reference_format/image.h"

namespace calrt {

/// A vector, such as a norm's gains, is a matrix of one row. A weight that is absent has no rows.
class WeightsByRole {
 public:
  Projection& operator[](WeightRole role) { return weights_[static_cast<std::size_t>(role)]; }
  const Projection& operator[](WeightRole role) const {
    return weights_[static_cast<std::size_t>(role)];
  }

 private:
  std::array<Projection, kWeightRoleCount> weights_{};
};

/// A model's weights where they lie in device memory.
struct ModelWeights {
  /// DeviceRefused unless each lies within the weights that the package declares.
  ModelWeights(const ReferenceImage& image, DeviceMemory& memory);

  WeightsByRole outer;  ///< Those that belong to no layer.
  std::vector<WeightsByRole> layers;
};

}  // namespace calrt
