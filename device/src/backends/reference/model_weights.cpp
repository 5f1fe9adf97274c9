#include "backends/reference/model_weights.h"

namespace calrt {

ModelWeights::ModelWeights(const ReferenceImage& image, DeviceMemory& memory)
    : layers(image.shape.layers.size()) {
  for (const PlacedWeight& weight : image.weights) {
    const WeightSpec& spec = weight.spec;
    const auto bytes = memory.weights(weight.at.chip, {weight.at.address, weight.byte_size()});
    Projection& projection = (spec.layer ? layers[*spec.layer] : outer)[spec.role];
    kernels::Matrix& matrix = spec.is_bias ? projection.bias : projection.matrix;
    matrix = {bytes.data(), weight.type, spec.rows, spec.columns};
  }
  if (image.shape.tied) outer[WeightRole::Output] = outer[WeightRole::Embedding];
}

}  // namespace calrt
