#include "reference_format/model.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include <fmt/format.h>

#include "calrt/logits_layout.h"

namespace calrt {
namespace {

using ShapeProblem = std::optional<std::string>;

struct BoundedSize {
  std::string_view what;
  std::uint64_t value;
  std::uint64_t min = 1;
  std::uint64_t max = kMaxModelWidth;
};

struct BoundedReal {
  std::string_view what;
  float value;
  float min = 0;
};

ShapeProblem find_size_problem(std::initializer_list<BoundedSize> sizes) {
  for (const auto& [what, value, min, max] : sizes) {
    if (value < min || value > max) {
      return fmt::format("the {} is {}, and must be from {} to {}", what, value, min, max);
    }
  }
  return std::nullopt;
}

ShapeProblem find_real_problem(std::initializer_list<BoundedReal> reals) {
  for (const auto& [what, value, min] : reals) {
    if (!std::isfinite(value) || value < min)
      return fmt::format("the {} cannot be {}", what, value);
  }
  return std::nullopt;
}

ShapeProblem find_rope_problem(const Rope& rope, std::uint32_t head_size) {
  if (head_size % 2 != 0) {
    return fmt::format("the head size is {}, and RoPE needs an even one", head_size);
  }
  if (!rope.divisors.empty() &&
      (rope.divisors.size() != head_size / 2 || head_size > kMaxScaledHeadSize)) {
    return fmt::format("RoPE has {} divisors for a head of {}, and needs one a pair, at most {}",
                       rope.divisors.size(), head_size, kMaxScaledHeadSize / 2);
  }
  for (const float divisor : rope.divisors) {
    if (auto problem = find_real_problem({{"divisor of a RoPE angle", divisor}})) return problem;
  }
  return find_real_problem({{"RoPE base", rope.base, 1}, {"RoPE scale", rope.scale}});
}

ShapeProblem find_attention_problem(const ModelShape& shape, std::size_t index) {
  const LayerShape& layer = shape.layers[index];
  if (auto problem = find_size_problem(
          {{"size of all heads", std::uint64_t{layer.heads} * layer.head_size},
           {"distance to the layer whose keys are shared", layer.kv_layers_back, 0, index}})) {
    return problem;
  }
  if (layer.kv_heads == 0 || layer.heads % layer.kv_heads != 0) {
    return fmt::format("{} heads cannot share {} key-value heads", layer.heads, layer.kv_heads);
  }
  if (const LayerShape& source = shape.layers[index - layer.kv_layers_back];
      layer.kv_layers_back > 0 &&
      (source.kv_layers_back > 0 || source.kv_heads != layer.kv_heads ||
       source.head_size != layer.head_size || source.window != layer.window)) {
    return fmt::format("layer {} has no keys that fit", index - layer.kv_layers_back);
  }
  if (auto problem = find_rope_problem(layer.rope, layer.head_size)) return problem;
  return find_real_problem(
      {{"scale of attention", layer.score_scale}, {"cap on attention", layer.score_cap}});
}

ShapeProblem find_network_problem(const ModelShape& shape, const LayerShape& layer) {
  if (layer.experts == 0)
    return find_size_problem({{"feed-forward size", layer.feed_forward_size}});
  const std::uint64_t widest = std::max(layer.expert_size, shape.hidden_size);
  return find_size_problem({{"feed-forward size", layer.feed_forward_size, 0},
                            {"number of experts", layer.experts, 1, kMaxExperts},
                            {"number of experts for a token", layer.experts_used, 1, layer.experts},
                            {"size of an expert", layer.expert_size},
                            {"width of a token's experts together", layer.experts_used * widest}});
}

}  // namespace

std::optional<std::string> find_layer_count_problem(std::uint32_t layers) {
  return find_size_problem({{"number of layers", layers, 1, kMaxModelLayers}});
}

std::optional<std::string> find_problem(const ModelShape& shape) {
  const auto layers = static_cast<std::uint32_t>(shape.layers.size());
  for (const ShapeProblem& problem :
       {find_layer_count_problem(layers),
        find_size_problem(
            {{"vocabulary", shape.vocabulary, 1, kMaxVocabulary},
             {"hidden size", shape.hidden_size},
             {"size of all layers' inputs", std::uint64_t{layers} * shape.layer_input_size, 0}}),
        find_real_problem({{"norm's epsilon", shape.norm_epsilon},
                           {"scale of the embedding", shape.embedding_scale},
                           {"scale of residuals", shape.residual_scale},
                           {"divisor of the logits", shape.logits_divisor, 1e-6F},
                           {"cap on the logits", shape.logits_cap}})}) {
    if (problem) return problem;
  }
  for (std::size_t index = 0; index < layers; ++index) {
    for (const ShapeProblem& problem :
         {find_attention_problem(shape, index), find_network_problem(shape, shape.layers[index])}) {
      if (problem) return index == 0 ? *problem : fmt::format("in layer {}, {}", index, *problem);
    }
  }
  return std::nullopt;
}

}  // namespace calrt
