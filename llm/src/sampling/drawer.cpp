#include "sampling/drawer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace calrt {

WeightCurve curve_for(float best, float temperature, float min_p) {
  using Limits = std::numeric_limits<float>;
  const double scale =
      std::clamp<double>(std::numbers::log2e / temperature, Limits::min(), Limits::max());
  return {best, static_cast<float>(scale),
          std::max(std::log2(min_p), WeightCurve::kNegligibleExponent)};
}

Token Drawer::draw(const SamplingOptions& options, double uniform) {
  if (is_greedy(options) || std::isinf(row.best())) return row.argmax();
  const WeightCurve curve = curve_for(row.best(), options.temperature);
  // Top-p measures against all the weight, so only the final draw applies min-p.
  const WeightCurve final_curve = curve_for(row.best(), options.temperature, options.min_p);
  if (options.top_k != 0 && options.top_k < row.size()) {
    shortlist.take_best(row, options.top_k);
    if (options.top_p < 1) shortlist.keep_nucleus(curve, options.top_p);
  } else if (options.top_p < 1) {
    shortlist.take_nucleus(row, curve, weights.total(row, curve), options.top_p);
  } else {
    return weights.draw(row, final_curve, uniform);
  }
  double point = uniform * shortlist.weigh(final_curve);
  return shortlist.tokens()[locate(shortlist.weights(), point)];
}

}  // namespace calrt
