#pragma once

#include <cstddef>
#include <span>

#include "reference_format/activation.h"
#include "reference_format/weight_type.h"

// The reference device's arithmetic, all in f32. Each number that a kernel gives depends only on
// the values that go into it, never on what else is computed in the same call.
namespace calrt::kernels {

/// Rows of values, back to back. `data` is aligned as one value of its type is.
struct Matrix {
  const std::byte* data = nullptr;
  WeightType type = WeightType::F32;
  std::size_t rows = 0;
  std::size_t columns = 0;

  Matrix slice(std::size_t first, std::size_t count) const {
    return {data + first * row_bytes(type, columns), type, count, columns};
  }
};

/// multiply() takes this many rows at a time, so slices are best cut at multiples of it.
inline constexpr std::size_t kRowsAtOnce = 4;

/// One row's values, exactly.
void widen(const Matrix& matrix, std::size_t row, float* out);

/// How many values of scratch multiply() needs. An f32 matrix needs none.
std::size_t scratch_for(const Matrix& matrix);

/// `inputs` holds vectors of `matrix.columns` values. out[v * stride + r] = row r . vector v.
void multiply(const Matrix& matrix, std::span<const float> inputs, float* out, std::size_t stride,
              float* scratch);

/// Adds `terms` to each run of its length in `sums`.
void add(std::span<const float> terms, std::span<float> sums);

/// Divides each run of `gains.size()` values by its root mean square, and multiplies it by the
/// gains. `out` may be the values themselves.
void normalize(std::span<const float> values, std::span<const float> gains, float epsilon,
               float* out);

/// `turn` is the cosines and then the sines for one position. In each head, which is as long, value
/// i and its partner half a head further on are turned together.
void rotate(std::span<const float> turn, std::span<float> heads);

/// gates[i] = activation(gates[i]) * values[i].
void gate(Activation activation, std::span<float> gates, const float* values);

/// Turns attention scores into shares of which the largest is 1: exp(scale * (score - the top
/// one)). A `soft_cap` other than 0 first bounds each scaled score, by tanh.
void soften(std::span<float> scores, float scale, float soft_cap);

/// Attention keeps its values in strips of this many for each token.
inline constexpr std::size_t kStripValues = 32;

/// One share for each of `tokens` tokens, for each of `queries` queries.
struct Shares {
  const float* data = nullptr;
  std::size_t queries = 0;
  std::size_t tokens = 0;
  std::size_t stride = 0;
};

/// totals[q] = the sum of query q's shares.
void total(const Shares& shares, float* totals);

/// For each query, the sum of the tokens' strips by its shares. `out` gets kStripValues for each.
void mix(const Shares& shares, const float* strips, float* out);

}  // namespace calrt::kernels
