#pragma once

#include <cstddef>
#include <span>

#include "backends/reference/format/model.h"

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

/// `inputs` holds vectors of `matrix.columns` values. out[v * stride + r] = row r . vector v.
void multiply(const Matrix& matrix, std::span<const float> inputs, float* out, std::size_t stride);

/// Adds `terms` to each run of its length in `sums`.
void add(std::span<const float> terms, std::span<float> sums);

/// Divides each run of `gains.size()` values by its root mean square, and multiplies it by the
/// gains. `out` may be the values themselves.
void normalize(std::span<const float> values, std::span<const float> gains, float epsilon,
               float* out);

/// `turn` is the cosines and then the sines for one position. In each head, which is as long, value
/// i and its partner half a head further on are turned together.
void rotate(std::span<const float> turn, std::span<float> heads);

/// gates[i] = SiLU(gates[i]) * values[i].
void gate(std::span<float> gates, const float* values);

/// Attention for the query heads that share one head of f32 keys and values. `scores` has room for
/// `keys.rows` values for each query.
void attend(std::span<const float> queries, const Matrix& keys, const float* values, float* scores,
            float* out);

}  // namespace calrt::kernels
