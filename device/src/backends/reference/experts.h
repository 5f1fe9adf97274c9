#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/reference/floats.h"
#include "backends/reference/model_weights.h"

namespace calrt {

/// Runs mixtures of experts. Each expert's weights are read once for all the tokens that chose it.
class Experts {
 public:
  /// `pool` must outlive it.
  Experts(WorkerPool& pool, Activation activation, bool softmax_over_all)
      : pool_(pool), activation_(activation), softmax_over_all_(softmax_over_all) {}

  /// Chooses each token's experts by its scores, one for each expert, and uses the scores up.
  /// `scales` multiplies each expert's share, unless it is empty.
  void route(const LayerShape& layer, std::span<float> scores, std::span<const float> scales);

  /// `out` gets the sum of each token's experts, by their shares.
  void run(const LayerShape& layer, const WeightsByRole& weights, std::span<const float> inputs,
           Floats& out);

 private:
  struct Choice {
    std::uint32_t expert;
    std::uint32_t token;
    float share;
  };

  /// Queues each chosen expert's matrix of the stack, for the vectors of its choices.
  void add_products(const kernels::Matrix& stack, std::size_t experts, const Floats& inputs,
                    Floats& out);

  WorkerPool& pool_;
  Activation activation_;
  bool softmax_over_all_;

  std::vector<Choice> choices_;  ///< By expert. The three below hold a vector for each.
  Floats gathered_, gates_, ups_;
  std::vector<Product> products_;
};

}  // namespace calrt
