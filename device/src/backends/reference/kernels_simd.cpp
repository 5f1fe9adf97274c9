#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/reference/kernels.h"

// Vectors of unknown length cannot be kept in arrays, and SSSE3 is not worth its compile time.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/reference/kernels_simd.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace calrt::kernels {
namespace HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
static_assert(kQ8BlockValues % kLanes == 0);

/// The values of a row from `column` on, which is a multiple of kLanes.
template <WeightType kType>
HWY_INLINE Vector load_weights(const std::byte* row, std::size_t column) {
  if constexpr (kType == WeightType::F32) {
    return hn::LoadU(kFloats, reinterpret_cast<const float*>(row) + column);
  } else if constexpr (kType == WeightType::Q8) {
    const std::byte* block = row + column / kQ8BlockValues * kQ8BlockBytes;
    std::uint16_t scale = 0;
    std::memcpy(&scale, block, sizeof scale);
    const auto scales = hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(),
                                    hn::Set(hn::Rebind<std::uint16_t, Floats>(), scale));
    const auto* bytes = reinterpret_cast<const std::int8_t*>(block + sizeof scale);
    const auto narrow =
        hn::LoadU(hn::Rebind<std::int8_t, Floats>(), bytes + column % kQ8BlockValues);
    const auto wide = hn::PromoteTo(hn::RebindToSigned<Floats>(), narrow);
    return hn::Mul(hn::PromoteTo(kFloats, scales), hn::ConvertTo(kFloats, wide));
  } else {
    using Half = std::conditional_t<kType == WeightType::F16, hwy::float16_t, hwy::bfloat16_t>;
    const auto* halves = reinterpret_cast<const Half*>(row) + column;
    return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<Half, Floats>(), halves));
  }
}

/// The last values of a row that is no multiple of kLanes long, and then zeros.
template <WeightType kType>
HWY_NOINLINE Vector load_tail(const void* row, std::size_t column, std::size_t columns) {
  HWY_ALIGN std::byte padded[kQ8BlockValues * sizeof(float)] = {};
  std::memcpy(padded, static_cast<const std::byte*>(row) + row_bytes(kType, column),
              row_bytes(kType, columns - column));
  return load_weights<kType>(padded, 0);
}

/// Replaces each value with `change(vector, index of its first lane)`.
template <typename Change>
HWY_INLINE void change_each(float* values, std::size_t count, const Change& change) {
  std::size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    hn::StoreU(change(hn::LoadU(kFloats, values + at), at), kFloats, values + at);
  }
  if (at == count) return;
  HWY_ALIGN float last[kLanes];
  hn::Store(change(load_tail<WeightType::F32>(values, at, count), at), kFloats, last);
  std::copy_n(last, count - at, values + at);
}

template <WeightType kType>
HWY_INLINE Vector load_within(const void* row, std::size_t column, std::size_t columns) {
  if (HWY_UNLIKELY(column + kLanes > columns)) return load_tail<kType>(row, column, columns);
  return load_weights<kType>(static_cast<const std::byte*>(row), column);
}

/// Multiplies kRowsAtOnce rows by kVectors inputs, so that each weight is loaded once for all of
/// them. Every product has one accumulator that takes the columns in order, which is what makes
/// the result the same for any kVectors.
template <WeightType kType, std::size_t kVectors>
HWY_INLINE void multiply_tile(const Matrix& tile, const float* inputs, float* out,
                              std::size_t stride) {
  // Rows are too short for the hardware to see four streams and fetch ahead in each.
  constexpr std::uintptr_t kFetchAheadTiles = 2;
  const std::size_t columns = tile.columns;
  const std::size_t row_size = row_bytes(kType, columns);
  const std::byte* rows[kRowsAtOnce];
  Vector sums[kRowsAtOnce][kVectors];
#pragma GCC unroll 4
  for (std::size_t r = 0; r < kRowsAtOnce; ++r) {
    rows[r] = tile.data + std::min(r, tile.rows - 1) * row_size;
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(kFloats);
  }

  std::uintptr_t ahead =
      reinterpret_cast<std::uintptr_t>(tile.data) + kFetchAheadTiles * kRowsAtOnce * row_size;
  constexpr std::size_t kStepBytes =
      row_bytes(kType, kQ8BlockValues) * kLanes * kRowsAtOnce / kQ8BlockValues;
  std::size_t column = 0;
  for (; column + kLanes <= columns; column += kLanes, ahead += kStepBytes) {
    for (std::size_t line = 0; line < kStepBytes; line += 64) {
      hwy::Prefetch(reinterpret_cast<const char*>(ahead + line));
    }
#pragma GCC unroll 4
    for (std::size_t r = 0; r < kRowsAtOnce; ++r) {
      const Vector weights = load_weights<kType>(rows[r], column);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) {
        sums[r][v] =
            hn::MulAdd(weights, hn::LoadU(kFloats, inputs + v * columns + column), sums[r][v]);
      }
    }
  }

#pragma GCC unroll 4
  for (std::size_t r = 0; r < kRowsAtOnce; ++r) {
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      if (r < tile.rows) out[v * stride + r] = hn::GetLane(hn::SumOfLanes(kFloats, sums[r][v]));
    }
  }
}

template <WeightType kType>
void multiply_as(const Matrix& matrix, std::span<const float> inputs, float* out,
                 std::size_t stride) {
  // With four rows, twelve accumulators: as many as AVX2 has registers for.
  constexpr std::size_t kVectorsAtOnce = 3;
  const std::size_t columns = matrix.columns;
  const std::size_t count = inputs.size() / columns;
  for (std::size_t row = 0; row < matrix.rows; row += kRowsAtOnce) {
    const Matrix tile = matrix.slice(row, std::min(kRowsAtOnce, matrix.rows - row));
    std::size_t v = 0;
    for (; v + kVectorsAtOnce <= count; v += kVectorsAtOnce) {
      multiply_tile<kType, kVectorsAtOnce>(tile, &inputs[v * columns], out + v * stride + row,
                                           stride);
    }
    for (; v < count; ++v) {
      multiply_tile<kType, 1>(tile, &inputs[v * columns], out + v * stride + row, stride);
    }
  }

  const std::size_t done = columns - columns % kLanes;
  for (std::size_t row = 0; done < columns && row < matrix.rows; ++row) {
    const Vector weights = load_tail<kType>(matrix.slice(row, 1).data, done, columns);
    for (std::size_t v = 0; v < count; ++v) {
      const Vector values = load_tail<WeightType::F32>(&inputs[v * columns], done, columns);
      out[v * stride + row] += hn::GetLane(hn::SumOfLanes(kFloats, hn::Mul(weights, values)));
    }
  }
}

void multiply(const Matrix& matrix, std::span<const float> inputs, float* out, std::size_t stride) {
  switch (matrix.type) {
    case WeightType::F32:
      return multiply_as<WeightType::F32>(matrix, inputs, out, stride);
    case WeightType::F16:
      return multiply_as<WeightType::F16>(matrix, inputs, out, stride);
    case WeightType::Bf16:
      return multiply_as<WeightType::Bf16>(matrix, inputs, out, stride);
    case WeightType::Q8:
      return multiply_as<WeightType::Q8>(matrix, inputs, out, stride);
  }
}

template <WeightType kType>
void widen_as(const Matrix& row, float* out) {
  change_each(out, row.columns, [&](Vector /*old*/, std::size_t at) HWY_ATTR {
    return load_within<kType>(row.data, at, row.columns);
  });
}

void widen(const Matrix& row, float* out) {
  switch (row.type) {
    case WeightType::F32:
      return widen_as<WeightType::F32>(row, out);
    case WeightType::F16:
      return widen_as<WeightType::F16>(row, out);
    case WeightType::Bf16:
      return widen_as<WeightType::Bf16>(row, out);
    case WeightType::Q8:
      return widen_as<WeightType::Q8>(row, out);
  }
}

/// Highway's Exp is undefined far from 0. Beyond these bounds the callers' results do not change.
HWY_INLINE Vector bounded_exp(Vector exponents) {
  return hn::Exp(kFloats, hn::Clamp(exponents, hn::Set(kFloats, -80.0F), hn::Set(kFloats, 80.0F)));
}

void gate(std::span<float> gates, const float* values) {
  change_each(gates.data(), gates.size(), [&](Vector x, std::size_t at) HWY_ATTR {
    const Vector silu = hn::Div(x, hn::Add(hn::Set(kFloats, 1.0F), bounded_exp(hn::Neg(x))));
    return hn::Mul(silu, load_within<WeightType::F32>(values, at, gates.size()));
  });
}

void attend(std::span<const float> queries, const Matrix& keys, const float* values, float* scores,
            float* out) {
  const std::size_t size = keys.columns;
  const std::size_t length = keys.rows;
  multiply_as<WeightType::F32>(keys, queries, scores, length);
  const Vector scale = hn::Set(kFloats, 1 / std::sqrt(static_cast<float>(size)));
  for (const float* end = out + queries.size(); out < end; out += size, scores += length) {
    const Vector top = hn::Set(kFloats, *std::max_element(scores, scores + length));
    change_each(scores, length, [&](Vector x, std::size_t /*at*/) HWY_ATTR {
      return bounded_exp(hn::Mul(hn::Sub(x, top), scale));
    });
    float total = 0;
    std::fill_n(out, size, 0.0F);
    for (std::size_t token = 0; token < length; ++token) {
      total += scores[token];
      const Vector share = hn::Set(kFloats, scores[token]);
      change_each(out, size, [&](Vector sum, std::size_t at) HWY_ATTR {
        return hn::MulAdd(share, load_within<WeightType::F32>(values + token * size, at, size),
                          sum);
      });
    }
    for (std::size_t at = 0; at < size; ++at) out[at] /= total;
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace calrt::kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace calrt::kernels {

HWY_EXPORT(widen);
HWY_EXPORT(multiply);
HWY_EXPORT(gate);
HWY_EXPORT(attend);

void widen(const Matrix& matrix, std::size_t row, float* out) {
  HWY_DYNAMIC_DISPATCH(widen)(matrix.slice(row, 1), out);
}

void multiply(const Matrix& matrix, std::span<const float> inputs, float* out, std::size_t stride) {
  HWY_DYNAMIC_DISPATCH(multiply)(matrix, inputs, out, stride);
}

void gate(std::span<float> gates, const float* values) {
  HWY_DYNAMIC_DISPATCH(gate)(gates, values);
}

void attend(std::span<const float> queries, const Matrix& keys, const float* values, float* scores,
            float* out) {
  HWY_DYNAMIC_DISPATCH(attend)(queries, keys, values, scores, out);
}

// The rest is too small a share of a job to need vectors.

void add(std::span<const float> terms, std::span<float> sums) {
  for (std::size_t start = 0; start < sums.size(); start += terms.size()) {
    for (std::size_t at = 0; at < terms.size(); ++at) sums[start + at] += terms[at];
  }
}

void normalize(std::span<const float> values, std::span<const float> gains, float epsilon,
               float* out) {
  const std::size_t size = gains.size();
  for (std::size_t start = 0; start < values.size(); start += size) {
    double squares = 0;
    for (const double value : values.subspan(start, size)) squares += value * value;
    const auto scale =
        static_cast<float>(1 / std::sqrt(squares / static_cast<double>(size) + epsilon));
    for (std::size_t at = 0; at < size; ++at)
      out[start + at] = values[start + at] * scale * gains[at];
  }
}

void rotate(std::span<const float> turn, std::span<float> heads) {
  const std::size_t half = turn.size() / 2;
  for (std::size_t start = 0; start < heads.size(); start += turn.size()) {
    for (std::size_t at = 0; at < half; ++at) {
      const float x = heads[start + at];
      const float y = heads[start + half + at];
      heads[start + at] = x * turn[at] - y * turn[half + at];
      heads[start + half + at] = y * turn[at] + x * turn[half + at];
    }
  }
}

}  // namespace calrt::kernels
#endif
