#pragma once

#include <array>
#include <span>
#include <vector>

#include "sampling/score_kernels.h"
#include "sampling/scored_row.h"

namespace calrt {

/// Lays the weights end to end and returns the one that `point` falls on; `point` becomes the
/// distance into it. A point that rounding put past the end falls on the last weight above 0.
template <typename Weight>
std::uint32_t locate(std::span<const Weight> weights, double& point) {
  std::uint32_t last = 0;
  for (std::uint32_t i = 0; i < weights.size(); ++i) {
    if (point < weights[i]) return i;
    point -= weights[i];
    if (weights[i] > 0) last = i;
  }
  point = weights[last];
  return last;
}

/// Sums and draws over all of a row's tokens, a block at a time.
class RowWeights {
 public:
  /// Comes before any work on a row of so many blocks. No other call allocates.
  void resize(std::uint32_t blocks);

  double total(ScoredRow& row, const WeightCurve& curve);

  /// The token that `uniform`, in [0, 1), falls on with all the weights laid out in token order.
  Token draw(ScoredRow& row, const WeightCurve& curve, double uniform);

  /// The token at `point` in the weights that total() has just added up.
  Token token_at(ScoredRow& row, const WeightCurve& curve, double point) {
    return find(row, curve, point).token;
  }

 private:
  struct Hit {
    Token token;
    double margin;  ///< How far the point could move, either way, and still be on the token.
  };

  void weigh_maxima(const ScoredRow& row, const WeightCurve& curve);
  double weigh_blocks(ScoredRow& row, const WeightCurve& curve, float least_maximum);
  Hit find(ScoredRow& row, const WeightCurve& curve, double point);

  std::vector<float> of_maxima_;
  std::vector<double> of_blocks_;  ///< 0 until a block is weighed.
  alignas(64) std::array<float, kLogitBlock> of_tokens_;
};

}  // namespace calrt
