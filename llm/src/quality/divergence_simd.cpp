#include <algorithm>
#include <cstddef>

#include "logits/row_kernels.h"
#include "quality/divergence_kernels.h"
#include "support/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "quality/divergence_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace calrt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 8>;

bool has_broken_value_kernel(std::span<const float> values) {
  const Floats tag;
  std::size_t i = 0;
  while (i + hn::Lanes(tag) <= values.size() &&
         hn::AllTrue(tag, hn::Lt(hn::LoadU(tag, &values[i]), hn::Set(tag, -kMinusInfinity)))) {
    i += hn::Lanes(tag);
  }
  while (i < values.size() && values[i] < -kMinusInfinity) ++i;
  return i < values.size();
}

double weighted_difference_kernel(std::span<const float> weights, const float* first,
                                  const float* second, float shift) {
  const Floats tag;
  const std::size_t in_vectors = weights.size() / hn::Lanes(tag) * hn::Lanes(tag);
  double total = 0;
  std::size_t i = 0;
  // A block at a time, since a longer sum in f32 would lose the small terms.
  while (i < in_vectors) {
    auto sum = hn::Zero(tag);
    for (const auto end = std::min(in_vectors, i + kLogitBlock); i < end; i += hn::Lanes(tag)) {
      const auto weight = hn::LoadU(tag, &weights[i]);
      const auto gap = hn::Sub(hn::LoadU(tag, first + i), hn::LoadU(tag, second + i));
      const auto term = hn::Mul(weight, hn::Sub(gap, hn::Set(tag, shift)));
      sum = hn::Add(sum, hn::IfThenElseZero(hn::Gt(weight, hn::Zero(tag)), term));
    }
    total += hn::GetLane(hn::SumOfLanes(tag, sum));
  }
  for (; i < weights.size(); ++i) {
    if (weights[i] > 0) total += weights[i] * (first[i] - second[i] - shift);
  }
  return total;
}

}  // namespace
}  // namespace calrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace calrt {

HWY_EXPORT(has_broken_value_kernel);
HWY_EXPORT(weighted_difference_kernel);

bool has_broken_value(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(has_broken_value_kernel)(values);
}

double weighted_difference(std::span<const float> weights, const float* first, const float* second,
                           float shift) {
  return HWY_DYNAMIC_DISPATCH(weighted_difference_kernel)(weights, first, second, shift);
}

}  // namespace calrt
#endif
