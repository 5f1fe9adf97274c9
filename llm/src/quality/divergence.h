#pragma once

#include <span>
#include <vector>

#include "calrt/data_type.h"

namespace calrt {

struct LikeliestToken {
  Token token = 0;  ///< The lowest id among equals.
  double probability = 0;
};

struct RowDivergence {
  double kl = 0;  ///< KL(against || model), in nats.
  LikeliestToken model, against;
};

/// Compares two rows of logits of one size, none of which is NaN or plus infinity. `scratch` is
/// only kept to be used again.
RowDivergence divergence_of(std::span<const float> model, std::span<const float> against,
                            std::vector<float>& scratch);

}  // namespace calrt
