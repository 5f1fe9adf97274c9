#include "backends/reference/format/model.h"

#include <array>
#include <cmath>

#include <fmt/core.h>

#include "calrt/logits_layout.h"

namespace calrt {
namespace {

// These are stored in images, so they never change.
constexpr std::array<std::string_view, 14> kWeightRoleNames = {
    "embedding",        "attention_norm",    "query", "key", "value", "query_norm", "key_norm",
    "attention_output", "feed_forward_norm", "gate",  "up",  "down",  "final_norm", "output"};

}  // namespace

std::optional<std::string> find_problem(const ModelShape& shape) {
  struct Size {
    std::string_view what;
    std::uint64_t value;
    std::uint64_t max;
  };
  for (const Size& size : {
           Size{"vocabulary", shape.vocabulary, kMaxVocabulary},
           Size{"number of layers", shape.layers, kMaxModelLayers},
           Size{"hidden size", shape.hidden_size, kMaxModelWidth},
           Size{"feed-forward size", shape.feed_forward_size, kMaxModelWidth},
           Size{"size of all heads", std::uint64_t{shape.heads} * shape.head_size, kMaxModelWidth},
       }) {
    if (size.value == 0 || size.value > size.max) {
      return fmt::format("the {} is {}, and must be from 1 to {}", size.what, size.value, size.max);
    }
  }
  if (shape.kv_heads == 0 || shape.heads % shape.kv_heads != 0) {
    return fmt::format("{} heads cannot share {} key-value heads", shape.heads, shape.kv_heads);
  }
  if (shape.head_size % 2 != 0) {
    return fmt::format("the head size is {}, and RoPE needs an even one", shape.head_size);
  }
  if (!std::isfinite(shape.norm_epsilon) || shape.norm_epsilon < 0) {
    return fmt::format("the norm's epsilon cannot be {}", shape.norm_epsilon);
  }
  if (!std::isfinite(shape.rope_base) || shape.rope_base < 1) {
    return fmt::format("the RoPE base cannot be {}", shape.rope_base);
  }
  return std::nullopt;
}

std::string WeightSpec::name() const {
  return fmt::format("{}{}{}", layer ? fmt::format("{}.", *layer) : "",
                     kWeightRoleNames.at(static_cast<std::size_t>(role)), is_bias ? ".bias" : "");
}

std::vector<WeightSpec> weights_of(const ModelShape& shape) {
  std::vector<WeightSpec> weights;
  std::optional<std::uint32_t> layer;
  const auto vector = [&](WeightRole role, std::uint32_t size, bool is_bias = false) {
    weights.push_back(
        {.role = role, .layer = layer, .is_bias = is_bias, .is_vector = true, .columns = size});
  };
  const auto matrix = [&](WeightRole role, std::uint32_t rows, std::uint32_t columns, bool bias) {
    weights.push_back({.role = role, .layer = layer, .rows = rows, .columns = columns});
    if (bias) vector(role, rows, true);
  };
  const std::uint32_t hidden = shape.hidden_size;
  const std::uint32_t queries = shape.heads * shape.head_size;
  const std::uint32_t keys = shape.kv_heads * shape.head_size;

  matrix(WeightRole::Embedding, shape.vocabulary, hidden, false);
  for (std::uint32_t index = 0; index < shape.layers; ++index) {
    layer = index;
    vector(WeightRole::AttentionNorm, hidden);
    matrix(WeightRole::Query, queries, hidden, shape.qkv_bias);
    matrix(WeightRole::Key, keys, hidden, shape.qkv_bias);
    matrix(WeightRole::Value, keys, hidden, shape.qkv_bias);
    if (shape.head_norm) {
      vector(WeightRole::QueryNorm, shape.head_size);
      vector(WeightRole::KeyNorm, shape.head_size);
    }
    matrix(WeightRole::AttentionOutput, hidden, queries, shape.attention_output_bias);
    vector(WeightRole::FeedForwardNorm, hidden);
    matrix(WeightRole::Gate, shape.feed_forward_size, hidden, shape.feed_forward_bias);
    matrix(WeightRole::Up, shape.feed_forward_size, hidden, shape.feed_forward_bias);
    matrix(WeightRole::Down, hidden, shape.feed_forward_size, shape.feed_forward_bias);
  }
  layer.reset();
  vector(WeightRole::FinalNorm, hidden);
  if (!shape.tied) matrix(WeightRole::Output, shape.vocabulary, hidden, false);
  return weights;
}

}  // namespace calrt
