#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reference_format/activation.h"
#include "reference_format/weight_type.h"

// The models that calrt-pack packs and the reference device runs: decoder-only transformers with
// RMS norm, grouped-query attention, rotary positions and gated feed-forward networks. A family of
// models is a choice of these settings, and has no name here.
namespace calrt {

inline constexpr std::uint32_t kMaxModelLayers = 1024;
/// Of any vector inside the model: the hidden state, the feed-forward layer, all heads together.
inline constexpr std::uint32_t kMaxModelWidth = 1U << 18;
inline constexpr std::uint32_t kMaxExperts = 4096;
/// Of a head whose RoPE has divisors.
inline constexpr std::uint32_t kMaxScaledHeadSize = 1024;

/// Value i of a head and value i + head_size / 2 are turned by the angle
/// position / (base^(2i / head_size) * divisors[i]), and multiplied by `scale`.
struct Rope {
  float base = 0;
  float scale = 1;
  std::vector<float> divisors;  ///< Empty if all are 1. A pair whose divisor is 0 is not turned.

  bool operator==(const Rope&) const = default;
};

struct LayerShape {
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_size = 0;
  Rope rope;
  std::uint32_t window = 0;  ///< How many tokens a token sees, itself included. 0: all.
  float score_scale = 0;     ///< 0: one over the root of the head size.
  float score_cap = 0;       ///< A score becomes cap * tanh(score / cap). 0: no cap.
  /// Unless 0, the layer has no keys and values, and uses those of the layer this far before it.
  std::uint32_t kv_layers_back = 0;
  bool keys_are_values = false;  ///< The key matrix gives the values too.

  std::uint32_t feed_forward_size = 0;  ///< Of the dense network. 0: there are only experts.
  std::uint32_t experts = 0;
  std::uint32_t experts_used = 0;  ///< By each token.
  std::uint32_t expert_size = 0;

  /// Each network then has norms of its own before and after it, and the router has a norm and a
  /// scale for each expert.
  bool has_both_networks() const { return feed_forward_size > 0 && experts > 0; }
};

struct ModelShape {
  std::uint32_t vocabulary = 0;
  std::uint32_t hidden_size = 0;
  std::vector<LayerShape> layers;
  /// Unless 0, each layer ends by mixing in a vector this long, made from the token alone.
  std::uint32_t layer_input_size = 0;

  Activation activation = Activation::Silu;
  float norm_epsilon = 0;
  float embedding_scale = 1;
  float residual_scale = 1;  ///< Of what each block adds to the state.
  float logits_divisor = 1;
  float logits_cap = 0;  ///< As LayerShape::score_cap.

  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;  ///< In dense networks.
  bool head_norm = false;          ///< Each query and key head is normalised before it is rotated.
  bool value_norm = false;         ///< Each value head is normalised, without gains.
  bool output_norms = false;       ///< What a block adds to the state is normalised first.
  bool gains_less_one = false;     ///< A norm multiplies by 1 + its stored gains.
  bool layer_scales = false;       ///< Each layer ends by multiplying the state by a weight.
  bool softmax_over_all = false;   ///< Experts' shares add up to 1 over all, not over those used.
  bool tied = false;               ///< The embedding is the output matrix too.
};

/// Why no model can have this many layers, or nothing if one can. Ask before making them.
std::optional<std::string> find_layer_count_problem(std::uint32_t layers);
/// Why no model can have this shape, or nothing if one can.
std::optional<std::string> find_problem(const ModelShape& shape);

enum class WeightRole : std::uint8_t {
  Embedding,
  LayerInputEmbedding,
  LayerInputProjection,
  LayerInputNorm,
  AttentionNorm,
  Query,
  Key,
  Value,
  QueryNorm,
  KeyNorm,
  AttentionOutput,
  AttentionOutputNorm,
  FeedForwardNorm,
  Gate,
  Up,
  Down,
  DenseOutputNorm,
  RouterNorm,
  Router,
  ExpertScales,
  ExpertNorm,
  ExpertGate,
  ExpertUp,
  ExpertDown,
  ExpertOutputNorm,
  FeedForwardOutputNorm,
  LayerInputGate,
  LayerInputOutput,
  LayerInputOutputNorm,
  LayerScale,
  FinalNorm,
  Output,
};
inline constexpr std::size_t kWeightRoleCount = static_cast<std::size_t>(WeightRole::Output) + 1;

/// A matrix with one row for each output, or a vector, which is one row.
struct WeightSpec {
  WeightRole role = WeightRole::Embedding;
  std::optional<std::uint32_t> layer;
  bool is_bias = false;
  bool is_vector = false;
  std::uint32_t rows = 1;
  std::uint32_t columns = 0;
  std::uint32_t experts = 0;  ///< Unless 0, the rows are this many matrices, one after another.

  /// Such as "embedding" or "3.query.bias".
  std::string name() const;
  std::uint64_t byte_size(WeightType type) const { return rows * row_bytes(type, columns); }
};

/// Every weight of a model whose shape has no problem, in the order of use.
std::vector<WeightSpec> weights_of(const ModelShape& shape);

}  // namespace calrt
