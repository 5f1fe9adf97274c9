#include "quality/divergence.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "logits/row_kernels.h"
#include "quality/divergence_kernels.h"
#include "sampling/score_kernels.h"

namespace calrt {

RowDivergence divergence_of(std::span<const float> model, std::span<const float> against,
                            std::vector<float>& scratch) {
  const float model_best = largest_of(model);
  const float against_best = largest_of(against);
  // The rows are cut to the tokens that both have, which may leave one with no probability.
  if (model_best == kMinusInfinity || against_best == kMinusInfinity) return {.kl = HUGE_VAL};

  scratch.resize(model.size());
  constexpr float kScale = std::numbers::log2e_v<float>;
  const double model_total = weigh_scores(model, {model_best, kScale}, scratch.data());
  const double against_total = weigh_scores(against, {against_best, kScale}, scratch.data());
  const double gap =
      weighted_difference(scratch, against.data(), model.data(), against_best - model_best);
  // Rounding can take a divergence of next to nothing below 0.
  return {std::max(0.0, gap / against_total + std::log(model_total / against_total)),
          {index_of(model, model_best), 1 / model_total},
          {index_of(against, against_best), 1 / against_total}};
}

}  // namespace calrt
