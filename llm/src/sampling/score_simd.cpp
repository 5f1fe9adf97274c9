#include <array>

#include "logits/row_kernels.h"
#include "sampling/score_kernels.h"
#include "support/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sampling/score_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace calrt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kMostLanes = 8;
using Floats = hn::CappedTag<float, kMostLanes>;
using FloatVector = hn::Vec<Floats>;

// 2^x for x in [-126, 0], to 4e-7 of the result and exact for whole x. It is less than half the
// work of Highway's Exp.
HWY_INLINE FloatVector power_of_two(FloatVector x) {
  const Floats tag;
  const hn::RebindToUnsigned<Floats> words;
  // Adding 1.5 * 2^23 rounds x to a whole number, and leaves that number in the lowest bits.
  const auto rounder = hn::Set(tag, 0x1.8p23F);
  const auto whole = hn::Add(x, rounder);
  const auto fraction = hn::Sub(x, hn::Sub(whole, rounder));
  // (2^f - 1) / f, interpolated at the Chebyshev nodes of [-1/2, 1/2].
  auto power = hn::Set(tag, 0.00133813025F);
  power = hn::MulAdd(power, fraction, hn::Set(tag, 0.00966636852F));
  power = hn::MulAdd(power, fraction, hn::Set(tag, 0.0555038101F));
  power = hn::MulAdd(power, fraction, hn::Set(tag, 0.24022349F));
  power = hn::MulAdd(power, fraction, hn::Set(tag, 0.693147181F));
  power = hn::MulAdd(power, fraction, hn::Set(tag, 1.0F));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(words, whole));
  return hn::BitCast(tag, hn::Add(hn::BitCast(words, power), exponent));
}

// `count` is a multiple of kMostLanes.
HWY_INLINE float weigh_vectors(const float* scores, std::size_t count, WeightCurve curve,
                               float* weights) {
  const Floats tag;
  auto sum = hn::Zero(tag);
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto behind = hn::Sub(hn::LoadU(tag, scores + i), hn::Set(tag, curve.best));
    const auto exponent = hn::Mul(behind, hn::Set(tag, curve.scale));
    const auto counts = hn::Ge(exponent, hn::Set(tag, curve.least_exponent));
    const auto weight = hn::IfThenElseZero(counts, power_of_two(exponent));
    hn::StoreU(weight, tag, weights + i);
    sum = hn::Add(sum, weight);
  }
  return hn::GetLane(hn::SumOfLanes(tag, sum));
}

double weigh_scores_kernel(std::span<const float> scores, WeightCurve curve, float* weights) {
  double sum = 0;
  // A block at a time, since a longer sum in f32 would lose the small weights.
  while (scores.size() >= kMostLanes) {
    const auto count = std::min<std::size_t>(scores.size() / kMostLanes * kMostLanes, kLogitBlock);
    sum += weigh_vectors(scores.data(), count, curve, weights);
    scores = scores.subspan(count);
    weights += count;
  }
  if (!scores.empty()) {
    std::array<float, kMostLanes> rest;
    std::fill(std::copy(scores.begin(), scores.end(), rest.begin()), rest.end(), kMinusInfinity);
    sum += weigh_vectors(rest.data(), rest.size(), curve, rest.data());
    std::copy_n(rest.begin(), scores.size(), weights);
  }
  return sum;
}

HWY_INLINE std::size_t count_reaching(std::span<const float> scores, float floor) {
  const Floats tag;
  const hn::RebindToSigned<Floats> integers;
  auto counts = hn::Zero(integers);
  std::size_t i = 0;
#pragma GCC unroll 4
  for (; i + hn::Lanes(tag) <= scores.size(); i += hn::Lanes(tag)) {
    const auto reaches = hn::Ge(hn::LoadU(tag, &scores[i]), hn::Set(tag, floor));
    counts = hn::Sub(counts, hn::BitCast(integers, hn::VecFromMask(tag, reaches)));
  }
  std::size_t count = hn::GetLane(hn::SumOfLanes(integers, counts));
  for (; i < scores.size(); ++i) count += scores[i] >= floor;
  return count;
}

// A binary search over all bf16 values, numbered in rising order. No score reaches a NaN.
float floor_for_count_kernel(std::span<const float> scores, std::size_t count) {
  const auto value_of = [](unsigned rank) {
    return Bf16{static_cast<std::uint16_t>(rank ^ (rank >= 0x8000 ? 0x8000 : 0xFFFF))}.to_float();
  };
  unsigned rank = 0;
  for (unsigned step = 0x8000; step != 0; step /= 2) {
    rank += step * (count_reaching(scores, value_of(rank + step)) >= count);
  }
  return rank == 0 ? kMinusInfinity : value_of(rank);
}

// Bit i says whether scores[i] reaches the floor.
HWY_INLINE std::uint64_t reaching_bits(const float* scores, FloatVector floor) {
  const Floats tag;
  std::uint64_t word = 0;
#pragma GCC unroll 16
  for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
    std::uint8_t bits[8];
    hn::StoreMaskBits(tag, hn::Ge(hn::LoadU(tag, scores + i), floor), bits);
    word |= std::uint64_t{bits[0]} << i;
  }
  return word;
}

std::size_t copy_reaching_kernel(std::span<const float> scores, Token first, float floor,
                                 float* kept_scores, Token* kept_tokens) {
  std::size_t kept = 0;
  const auto keep = [&](std::size_t index) {
    kept_scores[kept] = scores[index];
    kept_tokens[kept++] = first + static_cast<Token>(index);
  };
  std::size_t i = 0;
  for (; i + 64 <= scores.size(); i += 64) {
    std::uint64_t bits = reaching_bits(&scores[i], hn::Set(Floats(), floor));
    for (; bits != 0; bits &= bits - 1) keep(i + std::countr_zero(bits));
  }
  for (; i < scores.size(); ++i) {
    if (scores[i] >= floor) keep(i);
  }
  return kept;
}

}  // namespace
}  // namespace calrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace calrt {

HWY_EXPORT(weigh_scores_kernel);
HWY_EXPORT(floor_for_count_kernel);
HWY_EXPORT(copy_reaching_kernel);

double weigh_scores(std::span<const float> scores, WeightCurve curve, float* weights) {
  return HWY_DYNAMIC_DISPATCH(weigh_scores_kernel)(scores, curve, weights);
}

float floor_for_count(std::span<const float> scores, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(floor_for_count_kernel)(scores, count);
}

std::size_t copy_reaching(std::span<const float> scores, Token first, float floor,
                          float* kept_scores, Token* kept_tokens) {
  return HWY_DYNAMIC_DISPATCH(copy_reaching_kernel)(scores, first, floor, kept_scores, kept_tokens);
}

}  // namespace calrt
#endif
