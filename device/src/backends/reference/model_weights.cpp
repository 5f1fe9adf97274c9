#include "backends/reference/model_weights.h"

namespace calrt {

ModelWeights::ModelWeights(const ReferenceImage& image, DeviceMemory& memory)
    : layers(image.shape.layers) {
  for (const PlacedWeight& weight : image.weights) {
    const auto bytes = memory.weights(weight.at.chip, {weight.at.address, weight.byte_size()});
    Projection& projection = find(weight.spec);
    (weight.spec.is_bias ? projection.bias : projection.matrix) = {
        bytes.data(), weight.type, weight.spec.rows, weight.spec.columns};
  }
  if (image.shape.tied) output = embedding;
}

Projection& ModelWeights::find(const WeightSpec& spec) {
  LayerWeights& layer = layers[spec.layer.value_or(0)];
  switch (spec.role) {
    case WeightRole::Embedding:
      return embedding;
    case WeightRole::AttentionNorm:
      return layer.attention_norm;
    case WeightRole::Query:
      return layer.query;
    case WeightRole::Key:
      return layer.key;
    case WeightRole::Value:
      return layer.value;
    case WeightRole::QueryNorm:
      return layer.query_norm;
    case WeightRole::KeyNorm:
      return layer.key_norm;
    case WeightRole::AttentionOutput:
      return layer.attention_output;
    case WeightRole::FeedForwardNorm:
      return layer.feed_forward_norm;
    case WeightRole::Gate:
      return layer.gate;
    case WeightRole::Up:
      return layer.up;
    case WeightRole::Down:
      return layer.down;
    case WeightRole::FinalNorm:
      return final_norm;
    case WeightRole::Output:
      break;
  }
  return output;
}

}  // namespace calrt
