#include "sampling/row_weights.h"

#include <algorithm>

namespace calrt {
namespace {

/// A block whose best token weighs less than this is light. The value changes speed, not results.
constexpr float kLightWeight = 0x1p-20F;

}  // namespace

void RowWeights::resize(std::uint32_t blocks) {
  of_maxima_.resize(blocks);
  of_blocks_.resize(blocks);
}

double RowWeights::total(ScoredRow& row, const WeightCurve& curve) {
  weigh_maxima(row, curve);
  return weigh_blocks(row, curve, 0);
}

// Weighing the light blocks could shift the point by no more than their weight, which their maxima
// bound. So they are left out unless the point is that close to its token's edge.
Token RowWeights::draw(ScoredRow& row, const WeightCurve& curve, double uniform) {
  weigh_maxima(row, curve);
  double most_shift = 0;
  for (const float weight : of_maxima_)
    most_shift += weight < kLightWeight ? weight * kLogitBlock : 0;
  const Hit hit = find(row, curve, uniform * weigh_blocks(row, curve, kLightWeight));
  if (hit.margin >= most_shift) return hit.token;
  return find(row, curve, uniform * weigh_blocks(row, curve, 0)).token;
}

void RowWeights::weigh_maxima(const ScoredRow& row, const WeightCurve& curve) {
  weigh_scores(row.maxima(), curve, of_maxima_.data());
  std::fill(of_blocks_.begin(), of_blocks_.end(), 0);
}

// Returns the weight of all the blocks that have been weighed so far.
double RowWeights::weigh_blocks(ScoredRow& row, const WeightCurve& curve, float least_maximum) {
  double total = 0;
  for (std::uint32_t block = 0; block < of_blocks_.size(); ++block) {
    if (of_maxima_[block] >= least_maximum && of_maxima_[block] > 0 && of_blocks_[block] == 0) {
      of_blocks_[block] = weigh_scores(row.block(block), curve, of_tokens_.data());
    }
    total += of_blocks_[block];
  }
  return total;
}

RowWeights::Hit RowWeights::find(ScoredRow& row, const WeightCurve& curve, double point) {
  const std::uint32_t block = locate<double>(of_blocks_, point);
  const std::span<const float> scores = row.block(block);
  weigh_scores(scores, curve, of_tokens_.data());
  const std::uint32_t index = locate<float>({of_tokens_.data(), scores.size()}, point);
  return {block * kLogitBlock + index, std::min(point, of_tokens_[index] - point)};
}

}  // namespace calrt
