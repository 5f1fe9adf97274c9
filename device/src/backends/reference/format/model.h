#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/reference/format/weight_type.h"

// The models that calrt-pack packs and the reference device runs: decoder-only transformers with
// RMS norm, grouped-query attention, rotary positions and a SiLU-gated feed-forward network.
namespace calrt {

inline constexpr std::uint32_t kMaxModelLayers = 1024;
/// Of any vector inside the model: the hidden state, the feed-forward layer, all heads together.
inline constexpr std::uint32_t kMaxModelWidth = 1U << 18;

struct ModelShape {
  std::uint32_t vocabulary = 0;
  std::uint32_t layers = 0;
  std::uint32_t hidden_size = 0;
  std::uint32_t feed_forward_size = 0;
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_size = 0;
  float norm_epsilon = 0;
  float rope_base = 0;
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;
  bool head_norm = false;  ///< Each query and key head is normalised before it is rotated.
  bool tied = false;       ///< The embedding is the output matrix too.
};

/// Why no model can have this shape, or nothing if one can.
std::optional<std::string> find_problem(const ModelShape& shape);

enum class WeightRole : std::uint8_t {
  Embedding,
  AttentionNorm,
  Query,
  Key,
  Value,
  QueryNorm,
  KeyNorm,
  AttentionOutput,
  FeedForwardNorm,
  Gate,
  Up,
  Down,
  FinalNorm,
  Output,
};

/// A matrix with one row for each output, or a vector, which is one row.
struct WeightSpec {
  WeightRole role = WeightRole::Embedding;
  std::optional<std::uint32_t> layer;
  bool is_bias = false;
  bool is_vector = false;
  std::uint32_t rows = 1;
  std::uint32_t columns = 0;

  /// Such as "embedding" or "3.query.bias".
  std::string name() const;
  std::uint64_t byte_size(WeightType type) const { return rows * row_bytes(type, columns); }
};

/// Every weight of a model whose shape has no problem, in the order of use.
std::vector<WeightSpec> weights_of(const ModelShape& shape);

}  // namespace calrt
