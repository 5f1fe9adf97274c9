#include "backends/reference/experts.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace calrt {

void Experts::route(const LayerShape& layer, std::span<float> scores,
                    std::span<const float> scales) {
  constexpr float kTaken = -std::numeric_limits<float>::infinity();
  choices_.clear();
  for (std::uint32_t token = 0; token < scores.size() / layer.experts; ++token) {
    const auto own = scores.subspan(std::size_t{token} * layer.experts, layer.experts);
    const float top = std::ranges::max(own);
    float total = 0;
    for (std::uint32_t rank = 0; rank < layer.experts_used; ++rank) {
      const auto best = std::ranges::max_element(own);
      const float share = std::exp(std::exchange(*best, kTaken) - top);
      choices_.push_back({static_cast<std::uint32_t>(best - own.begin()), token, share});
      total += share;
    }
    if (softmax_over_all_) {
      for (const float score : own) total += std::exp(score - top);
    }
    for (Choice& choice : std::span(choices_).last(layer.experts_used)) {
      choice.share = choice.share / total * (scales.empty() ? 1 : scales[choice.expert]);
    }
  }
  // This also fixes the order in which a token's experts are added, whatever the other tokens
  // chose.
  std::ranges::sort(choices_, {}, [](const Choice& choice) {
    return std::uint64_t{choice.expert} << 32 | choice.token;
  });
}

void Experts::run(const LayerShape& layer, const WeightsByRole& weights,
                  std::span<const float> inputs, Floats& out) {
  const std::size_t width = weights[WeightRole::ExpertGate].matrix.columns;
  gathered_.resize(choices_.size() * width);
  for (std::size_t index = 0; index < choices_.size(); ++index) {
    std::copy_n(&inputs[choices_[index].token * width], width, &gathered_[index * width]);
  }
  products_.clear();
  add_products(weights[WeightRole::ExpertGate].matrix, layer.experts, gathered_, gates_);
  add_products(weights[WeightRole::ExpertUp].matrix, layer.experts, gathered_, ups_);
  multiply_all(pool_, products_);
  pool_.for_each(choices_.size(), [&](std::size_t choice, std::size_t /*thread*/) {
    const std::size_t at = choice * layer.expert_size;
    kernels::gate(activation_, {&gates_[at], layer.expert_size}, &ups_[at]);
  });
  products_.clear();
  add_products(weights[WeightRole::ExpertDown].matrix, layer.experts, gates_, gathered_);
  multiply_all(pool_, products_);

  out.assign(inputs.size(), 0);
  for (std::size_t index = 0; index < choices_.size(); ++index) {
    const Choice choice = choices_[index];
    const float* result = &gathered_[index * width];
    float* sum = &out[choice.token * width];
    for (std::size_t at = 0; at < width; ++at) sum[at] += choice.share * result[at];
  }
}

void Experts::add_products(const kernels::Matrix& stack, std::size_t experts, const Floats& inputs,
                           Floats& out) {
  const std::size_t rows = stack.rows / experts;
  out.resize(choices_.size() * rows);
  products_.reserve(2 * experts);
  for (std::size_t first = 0, end = 0; first < choices_.size(); first = end) {
    const std::size_t expert = choices_[first].expert;
    while (end < choices_.size() && choices_[end].expert == expert) ++end;
    products_.push_back({{.matrix = stack.slice(expert * rows, rows)},
                         {&inputs[first * stack.columns], (end - first) * stack.columns},
                         &out[first * rows]});
  }
}

}  // namespace calrt
