#pragma once

#include <vector>

#include "backends/reference/format/image.h"
#include "backends/reference/products.h"
#include "backends/simulated/device_memory.h"

namespace calrt {

/// A norm is a Projection whose matrix is one row of gains.
struct LayerWeights {
  Projection attention_norm, query, key, value, query_norm, key_norm, attention_output;
  Projection feed_forward_norm, gate, up, down;
};

/// A model's weights where they lie in device memory.
struct ModelWeights {
  /// DeviceRefused unless each lies within the weights that the package declares.
  ModelWeights(const ReferenceImage& image, DeviceMemory& memory);

  Projection embedding;
  std::vector<LayerWeights> layers;
  Projection final_norm, output;

 private:
  Projection& find(const WeightSpec& spec);
};

}  // namespace calrt
