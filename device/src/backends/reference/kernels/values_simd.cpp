// All that is done to activations between the matrices.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/reference/kernels.h"

#define CALRT_WIDE_TARGETS HWY_AVX3
#include "support/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/reference/kernels/values_simd.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "backends/reference/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace calrt::kernels::HWY_NAMESPACE {
namespace {

/// Highway's Exp is undefined far from 0. Beyond these bounds the callers' results do not change.
HWY_INLINE Vector bounded_exp(Vector exponents) {
  return hn::Exp(kFloats, hn::Clamp(exponents, hn::Set(kFloats, -80.0F), hn::Set(kFloats, 80.0F)));
}

/// value * sigmoid(x)
HWY_INLINE Vector damp(Vector value, Vector x) {
  return hn::Div(value, hn::Add(hn::Set(kFloats, 1.0F), bounded_exp(hn::Neg(x))));
}

void gate(Activation activation, std::span<float> gates, const float* values) {
  const auto silu = [](Vector x, Vector value) HWY_ATTR { return hn::Mul(damp(x, x), value); };
  // (1 + tanh(u)) / 2 is sigmoid(2u), where u is sqrt(2 / pi) * (x + 0.044715 x^3).
  const auto gelu = [](Vector x, Vector value) HWY_ATTR {
    constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    const Vector bend =
        hn::MulAdd(hn::Mul(x, x), hn::Set(kFloats, 0.044715F * kSlope), hn::Set(kFloats, kSlope));
    return hn::Mul(damp(x, hn::Mul(x, bend)), value);
  };
  if (activation == Activation::Silu) return change_each(gates.data(), gates.size(), silu, values);
  change_each(gates.data(), gates.size(), gelu, values);
}

void add(std::span<const float> terms, std::span<float> sums) {
  const auto plus = [](Vector sum, Vector term) HWY_ATTR { return hn::Add(sum, term); };
  for (std::size_t start = 0; start < sums.size(); start += terms.size()) {
    change_each(&sums[start], terms.size(), plus, terms.data());
  }
}

double sum_of_squares(std::span<const float> values) {
  // Several sums, so that none waits for the one before.
  constexpr std::size_t kSums = 8;
  double sums[kSums] = {};
  std::size_t at = 0;
  for (; at + kSums <= values.size(); at += kSums) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kSums; ++i) sums[i] += double{values[at + i]} * values[at + i];
  }
  double squares = 0;
  for (const double value : values.subspan(at)) squares += value * value;
  for (const double sum : sums) squares += sum;
  return squares;
}

void normalize(std::span<const float> values, std::span<const float> gains, float epsilon,
               float* out) {
  const std::size_t size = gains.size();
  for (std::size_t start = 0; start < values.size(); start += size) {
    const double mean = sum_of_squares(values.subspan(start, size)) / static_cast<double>(size);
    const Vector scale = hn::Set(kFloats, static_cast<float>(1 / std::sqrt(mean + epsilon)));
    const auto scaled = [&](Vector /*old*/, Vector value, Vector gain)
                            HWY_ATTR { return hn::Mul(hn::Mul(value, scale), gain); };
    change_each(out + start, size, scaled, &values[start], gains.data());
  }
}

void rotate(std::span<const float> turn, std::span<float> heads) {
  const std::size_t half = turn.size() / 2;
  for (std::size_t start = 0; start < heads.size(); start += turn.size()) {
    const auto turn_at = [&](auto lanes, std::size_t at) HWY_ATTR {
      const auto x = hn::LoadU(lanes, &heads[start + at]);
      const auto y = hn::LoadU(lanes, &heads[start + half + at]);
      const auto cosine = hn::LoadU(lanes, &turn[at]);
      const auto sine = hn::LoadU(lanes, &turn[half + at]);
      hn::StoreU(hn::Sub(hn::Mul(x, cosine), hn::Mul(y, sine)), lanes, &heads[start + at]);
      hn::StoreU(hn::Add(hn::Mul(y, cosine), hn::Mul(x, sine)), lanes, &heads[start + half + at]);
    };
    std::size_t at = 0;
    for (; at + kLanes <= half; at += kLanes) turn_at(kFloats, at);
    for (; at < half; ++at) turn_at(hn::CappedTag<float, 1>(), at);
  }
}

float largest(std::span<const float> values) {
  Vector tops[2] = {hn::Set(kFloats, values[0]), hn::Set(kFloats, values[0])};
  std::size_t at = 0;
  for (; at + 2 * kLanes <= values.size(); at += 2 * kLanes) {
    tops[0] = hn::Max(tops[0], hn::LoadU(kFloats, &values[at]));
    tops[1] = hn::Max(tops[1], hn::LoadU(kFloats, &values[at + kLanes]));
  }
  float top = hn::GetLane(hn::MaxOfLanes(kFloats, hn::Max(tops[0], tops[1])));
  for (const float value : values.subspan(at)) top = std::max(top, value);
  return top;
}

void soften(std::span<float> scores, float scale, float soft_cap) {
  if (soft_cap != 0) {
    const Vector slope = hn::Set(kFloats, scale / soft_cap);
    change_each(scores.data(), scores.size(),
                [&](Vector x) HWY_ATTR { return hn::Tanh(kFloats, hn::Mul(x, slope)); });
    scale = soft_cap;
  }
  const Vector top = hn::Set(kFloats, largest(scores));
  const Vector slope = hn::Set(kFloats, scale);
  change_each(scores.data(), scores.size(),
              [&](Vector x) HWY_ATTR { return bounded_exp(hn::Mul(hn::Sub(x, top), slope)); });
}

/// mix() works on this many vectors of a strip at once, for three queries.
constexpr std::size_t kStripVectors = std::min<std::size_t>(4, kStripValues / kLanes);
constexpr std::size_t kQueriesAtOnce = 3;

/// Adds to what `out` holds. Each sum takes the tokens in order, whatever it is computed beside.
template <std::size_t kQueries>
HWY_NOINLINE void mix_tile(const Shares& shares, const float* strips, float* out) {
  constexpr std::size_t kFetchAheadBytes = 2048;
  Vector sums[kQueries][kStripVectors];
#pragma GCC unroll 4
  for (std::size_t q = 0; q < kQueries; ++q) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStripVectors; ++i) {
      sums[q][i] = hn::LoadU(kFloats, out + q * kStripValues + i * kLanes);
    }
  }
  for (std::size_t token = 0; token < shares.tokens; ++token, strips += kStripValues) {
    prefetch(reinterpret_cast<std::uintptr_t>(strips) + kFetchAheadBytes);
    prefetch(reinterpret_cast<std::uintptr_t>(strips) + kFetchAheadBytes + kCacheLine);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStripVectors; ++i) {
      const Vector values = hn::LoadU(kFloats, strips + i * kLanes);
#pragma GCC unroll 4
      for (std::size_t q = 0; q < kQueries; ++q) {
        const Vector share = hn::Set(kFloats, shares.data[q * shares.stride + token]);
        sums[q][i] = hn::MulAdd(share, values, sums[q][i]);
      }
    }
  }
#pragma GCC unroll 4
  for (std::size_t q = 0; q < kQueries; ++q) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStripVectors; ++i) {
      hn::StoreU(sums[q][i], kFloats, out + q * kStripValues + i * kLanes);
    }
  }
}

void mix(const Shares& shares, const float* strips, float* out) {
  // Their strips stay in the first-level cache for all the queries.
  constexpr std::size_t kTokensAtOnce = 128;
  std::fill_n(out, shares.queries * kStripValues, 0.0F);
  for (std::size_t token = 0; token < shares.tokens; token += kTokensAtOnce) {
    for (std::size_t query = 0; query < shares.queries; query += kQueriesAtOnce) {
      const Shares tile{shares.data + query * shares.stride + token, shares.queries - query,
                        std::min(kTokensAtOnce, shares.tokens - token), shares.stride};
      const auto pass = tile.queries == 1   ? mix_tile<1>
                        : tile.queries == 2 ? mix_tile<2>
                                            : mix_tile<kQueriesAtOnce>;
      for (std::size_t at = 0; at < kStripValues; at += kStripVectors * kLanes) {
        pass(tile, strips + token * kStripValues + at, out + query * kStripValues + at);
      }
    }
  }
}

}  // namespace
}  // namespace calrt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace calrt::kernels {

HWY_EXPORT(gate);
HWY_EXPORT(add);
HWY_EXPORT(normalize);
HWY_EXPORT(rotate);
HWY_EXPORT(soften);
HWY_EXPORT(mix);

void gate(Activation activation, std::span<float> gates, const float* values) {
  HWY_DYNAMIC_DISPATCH(gate)(activation, gates, values);
}

void add(std::span<const float> terms, std::span<float> sums) {
  HWY_DYNAMIC_DISPATCH(add)(terms, sums);
}

void normalize(std::span<const float> values, std::span<const float> gains, float epsilon,
               float* out) {
  HWY_DYNAMIC_DISPATCH(normalize)(values, gains, epsilon, out);
}

void rotate(std::span<const float> turn, std::span<float> heads) {
  HWY_DYNAMIC_DISPATCH(rotate)(turn, heads);
}

void soften(std::span<float> scores, float scale, float soft_cap) {
  HWY_DYNAMIC_DISPATCH(soften)(scores, scale, soft_cap);
}

void mix(const Shares& shares, const float* strips, float* out) {
  HWY_DYNAMIC_DISPATCH(mix)(shares, strips, out);
}

void total(const Shares& shares, float* totals) {
  // A sum takes its tokens in order, so several queries go side by side to hide the wait.
  constexpr std::size_t kSums = 6;
  for (std::size_t first = 0; first < shares.queries; first += kSums) {
    const float* rows[kSums];
    float sums[kSums] = {};
    for (std::size_t i = 0; i < kSums; ++i) {
      rows[i] = shares.data + std::min(first + i, shares.queries - 1) * shares.stride;
    }
    for (std::size_t token = 0; token < shares.tokens; ++token) {
#pragma GCC unroll 6
      for (std::size_t i = 0; i < kSums; ++i) sums[i] += rows[i][token];
    }
    std::copy_n(sums, std::min(kSums, shares.queries - first), totals + first);
  }
}

}  // namespace calrt::kernels
#endif
