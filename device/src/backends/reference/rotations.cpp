#include "backends/reference/rotations.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/reference/kernels.h"

namespace calrt {
namespace {

/// These and the angles are rounded to f32, as they are when these models are trained.
std::vector<float> frequencies_of(const Rope& rope, std::size_t head_size) {
  std::vector<float> frequencies(head_size / 2);
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(head_size);
    const float divisor = rope.divisors.empty() ? 1 : rope.divisors[pair];
    if (divisor != 0) frequencies[pair] = 1 / std::pow(rope.base, exponent) / divisor;
  }
  return frequencies;
}

}  // namespace

Rotations::Rotations(const ModelShape& shape) {
  for (const LayerShape& layer : shape.layers) {
    Table table{.frequencies = frequencies_of(layer.rope, layer.head_size),
                .scale = layer.rope.scale};
    const auto same = std::ranges::find(tables_, table);
    table_of_layer_.push_back(static_cast<std::size_t>(same - tables_.begin()));
    if (same == tables_.end()) tables_.push_back(std::move(table));
  }
}

void Rotations::set_positions(std::span<const TokenStep> steps) {
  for (Table& table : tables_) {
    const std::size_t pairs = table.frequencies.size();
    table.turns.resize(steps.size() * 2 * pairs);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      float* turn = &table.turns[index * 2 * pairs];
      for (std::size_t pair = 0; pair < pairs; ++pair) {
        const float angle = table.frequencies[pair] * static_cast<float>(steps[index].position);
        turn[pair] = std::cos(angle) * table.scale;
        turn[pairs + pair] = std::sin(angle) * table.scale;
      }
    }
  }
}

void Rotations::rotate(std::size_t layer, std::span<float> heads) const {
  const Table& table = tables_[table_of_layer_[layer]];
  const std::size_t head_size = 2 * table.frequencies.size();
  const std::size_t steps = table.turns.size() / head_size;
  const std::size_t width = heads.size() / steps;
  for (std::size_t index = 0; index < steps; ++index) {
    kernels::rotate({&table.turns[index * head_size], head_size},
                    heads.subspan(index * width, width));
  }
}

}  // namespace calrt
