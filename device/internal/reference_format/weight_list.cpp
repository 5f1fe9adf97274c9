// Which weights a model of a given shape has.

#include <array>

#include <fmt/format.h>

#include "reference_format/model.h"

namespace calrt {
namespace {

// In the order of WeightRole. These are stored in images, so they never change.
constexpr auto kWeightRoleNames = std::to_array<std::string_view>({"embedding",
                                                                   "layer_input_embedding",
                                                                   "layer_input_projection",
                                                                   "layer_input_norm",
                                                                   "attention_norm",
                                                                   "query",
                                                                   "key",
                                                                   "value",
                                                                   "query_norm",
                                                                   "key_norm",
                                                                   "attention_output",
                                                                   "attention_output_norm",
                                                                   "feed_forward_norm",
                                                                   "gate",
                                                                   "up",
                                                                   "down",
                                                                   "dense_output_norm",
                                                                   "router_norm",
                                                                   "router",
                                                                   "expert_scales",
                                                                   "expert_norm",
                                                                   "expert_gate",
                                                                   "expert_up",
                                                                   "expert_down",
                                                                   "expert_output_norm",
                                                                   "feed_forward_output_norm",
                                                                   "layer_input_gate",
                                                                   "layer_input_output",
                                                                   "layer_input_output_norm",
                                                                   "layer_scale",
                                                                   "final_norm",
                                                                   "output"});
static_assert(kWeightRoleNames.size() == kWeightRoleCount);

class WeightLister {
 public:
  explicit WeightLister(const ModelShape& shape) : shape_(shape), hidden_(shape.hidden_size) {}

  std::vector<WeightSpec> list() && {
    const auto layers = static_cast<std::uint32_t>(shape_.layers.size());
    matrix(Embedding, shape_.vocabulary, hidden_);
    if (const std::uint32_t size = shape_.layer_input_size; size > 0) {
      matrix(LayerInputEmbedding, shape_.vocabulary, layers * size);
      matrix(LayerInputProjection, layers * size, hidden_);
      vector(LayerInputNorm, size);
    }
    for (std::uint32_t index = 0; index < layers; ++index) {
      layer_ = index;
      attention(shape_.layers[index]);
      networks(shape_.layers[index]);
      layer_end();
    }
    layer_.reset();
    vector(FinalNorm, hidden_);
    if (!shape_.tied) matrix(Output, shape_.vocabulary, hidden_);
    return std::move(weights_);
  }

 private:
  using enum WeightRole;

  void attention(const LayerShape& layer) {
    const std::uint32_t queries = layer.heads * layer.head_size;
    const std::uint32_t keys = layer.kv_heads * layer.head_size;
    const bool own_keys = layer.kv_layers_back == 0;
    vector(AttentionNorm, hidden_);
    matrix(Query, queries, hidden_, shape_.qkv_bias);
    if (own_keys) matrix(Key, keys, hidden_, shape_.qkv_bias);
    if (own_keys && !layer.keys_are_values) matrix(Value, keys, hidden_, shape_.qkv_bias);
    if (shape_.head_norm) vector(QueryNorm, layer.head_size);
    if (shape_.head_norm && own_keys) vector(KeyNorm, layer.head_size);
    matrix(AttentionOutput, hidden_, queries, shape_.attention_output_bias);
    if (shape_.output_norms) vector(AttentionOutputNorm, hidden_);
  }

  void networks(const LayerShape& layer) {
    vector(FeedForwardNorm, hidden_);
    if (const std::uint32_t size = layer.feed_forward_size; size > 0) {
      matrix(Gate, size, hidden_, shape_.feed_forward_bias);
      matrix(Up, size, hidden_, shape_.feed_forward_bias);
      matrix(Down, hidden_, size, shape_.feed_forward_bias);
    }
    if (layer.has_both_networks()) {
      for (const WeightRole norm : {DenseOutputNorm, RouterNorm, ExpertNorm, ExpertOutputNorm}) {
        vector(norm, hidden_);
      }
      vector(ExpertScales, layer.experts);
    }
    if (layer.experts > 0) {
      matrix(Router, layer.experts, hidden_);
      stack(ExpertGate, layer.experts, layer.expert_size, hidden_);
      stack(ExpertUp, layer.experts, layer.expert_size, hidden_);
      stack(ExpertDown, layer.experts, hidden_, layer.expert_size);
    }
    if (shape_.output_norms) vector(FeedForwardOutputNorm, hidden_);
  }

  void layer_end() {
    if (const std::uint32_t size = shape_.layer_input_size; size > 0) {
      matrix(LayerInputGate, size, hidden_);
      matrix(LayerInputOutput, hidden_, size);
      if (shape_.output_norms) vector(LayerInputOutputNorm, hidden_);
    }
    if (shape_.layer_scales) vector(LayerScale, 1);
  }

  void vector(WeightRole role, std::uint32_t size, bool is_bias = false) {
    weights_.push_back(
        {.role = role, .layer = layer_, .is_bias = is_bias, .is_vector = true, .columns = size});
  }

  void matrix(WeightRole role, std::uint32_t rows, std::uint32_t columns, bool bias = false) {
    weights_.push_back({.role = role, .layer = layer_, .rows = rows, .columns = columns});
    if (bias) vector(role, rows, true);
  }

  void stack(WeightRole role, std::uint32_t experts, std::uint32_t rows, std::uint32_t columns) {
    matrix(role, experts * rows, columns);
    weights_.back().experts = experts;
  }

  const ModelShape& shape_;
  std::uint32_t hidden_;
  std::optional<std::uint32_t> layer_;
  std::vector<WeightSpec> weights_;
};

}  // namespace

std::string WeightSpec::name() const {
  return fmt::format("{}{}{}", layer ? fmt::format("{}.", *layer) : "",
                     kWeightRoleNames.at(static_cast<std::size_t>(role)), is_bias ? ".bias" : "");
}

std::vector<WeightSpec> weights_of(const ModelShape& shape) { return WeightLister(shape).list(); }

}  // namespace calrt
