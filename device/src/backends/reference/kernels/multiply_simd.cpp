// Matrices times vectors. Every product has one accumulator, which takes the columns in order and
// whose lanes are then added up. That is why the result is the same however the work is cut.
#include <algorithm>
#include <cstring>

#include "backends/reference/kernels.h"

#define CALRT_WIDE_TARGETS HWY_AVX3
#include "support/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/reference/kernels/multiply_simd.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include "backends/reference/kernels/weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace calrt::kernels::HWY_NAMESPACE {
namespace {

/// With four rows, twelve accumulators: as many as AVX2 has registers for.
constexpr std::size_t kVectorsAtOnce = 3;
/// A panel is the rows that are widened together, and then stay in the second-level cache.
constexpr std::size_t kPanelValues = 32 << 10;
constexpr std::size_t kMostPanelRows = 64;
/// This much of three inputs stays in the first-level cache while a panel passes by.
constexpr std::size_t kColumnsAtOnce = 768;

template <std::size_t kVectors>
using Sums = Vector[kVectors][kRowsAtOnce];

/// Unrolled, so that the sums stay in registers.
template <std::size_t kVectors, typename Visit>
HWY_INLINE void for_each_sum(const Visit& visit) {
#pragma GCC unroll 4
  for (std::size_t r = 0; r < kRowsAtOnce; ++r) {
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) visit(v, r);
  }
}

/// Weights that are fetched from memory while others are used.
struct Ahead {
  std::uintptr_t address = 0;
  std::size_t step = 0;
};

std::size_t panel_rows(std::size_t columns) {
  return std::clamp(kPanelValues / columns / kRowsAtOnce * kRowsAtOnce, kRowsAtOnce,
                    kMostPanelRows);
}

template <WeightType kType>
void widen_as(const std::byte* row, std::size_t columns, float* out) {
  constexpr std::size_t kValues = Group<kType>::kValues;
  std::size_t column = 0;
  for (; column + kValues <= columns; column += kValues) {
    const Group<kType> group(row, column);
#pragma GCC unroll 4
    for (std::size_t at = 0; at < kValues; at += kLanes) {
      hn::StoreU(group(at), kFloats, out + column + at);
    }
  }
  if constexpr (block_of(kType).values == 1) {
    if (column == columns) return;
    HWY_ALIGN std::byte padded[kLanes * sizeof(float)] = {};
    std::memcpy(padded, row + row_bytes(kType, column), row_bytes(kType, columns - column));
    HWY_ALIGN float last[kLanes];
    hn::Store(Group<kType>(padded, 0)(0), kFloats, last);
    std::copy_n(last, columns - column, out + column);
  }
}

void widen(const Matrix& matrix, float* out) {
  with_type(matrix.type, [&](auto type) HWY_ATTR {
    widen_as<type()>(matrix.data, matrix.rows * matrix.columns, out);
  });
}

#if HWY_TARGET != HWY_SCALAR
using QuadLanes = hn::Full128<float>;

template <typename Lanes>
HWY_INLINE hn::Vec<QuadLanes> fold(Lanes /*lanes*/, hn::Vec<Lanes> sums) {
  if constexpr (hn::MaxLanes(Lanes()) == 4) {
    return sums;
  } else {
    const hn::Half<Lanes> half;
    return fold(half, hn::Add(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
  }
}
#endif

/// Adds up the lanes of each row's accumulator, half to half, all four rows side by side.
HWY_INLINE void store_sums(const Vector (&sums)[kRowsAtOnce], std::size_t rows, float* out) {
  HWY_ALIGN float totals[kRowsAtOnce];
#if HWY_TARGET == HWY_SCALAR
  for (std::size_t r = 0; r < kRowsAtOnce; ++r) totals[r] = hn::GetLane(sums[r]);
#else
  const QuadLanes quad;
  const auto weave = [quad](auto a, auto b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(quad, a, b), hn::InterleaveUpper(quad, a, b));
  };
  const auto all = weave(weave(fold(kFloats, sums[0]), fold(kFloats, sums[2])),
                         weave(fold(kFloats, sums[1]), fold(kFloats, sums[3])));
  if (HWY_LIKELY(rows >= kRowsAtOnce)) return hn::StoreU(all, quad, out);
  hn::Store(all, quad, totals);
#endif
  std::copy_n(totals, std::min(rows, kRowsAtOnce), out);
}

/// For so few inputs that fetching the weights is the work, and widening them first is no gain. The
/// four rows come from the four quarters of the matrix, since a core fetches four long streams half
/// as fast again as one.
template <WeightType kType, std::size_t kVectors>
void multiply_stored(const Matrix& matrix, std::span<const float> inputs, float* out,
                     std::size_t stride) {
  constexpr std::size_t kFetchAheadBytes = 1024;
  constexpr std::size_t kValues = Group<kType>::kValues;
  constexpr std::size_t kGroupBytes = row_bytes(kType, 256) * kValues / 256;
  const std::size_t columns = matrix.columns;
  const std::size_t quarter = (matrix.rows + kRowsAtOnce - 1) / kRowsAtOnce;
  for (std::size_t first = 0; first < quarter; ++first) {
    // Past the matrix's end, its last row stands in.
    const auto row_of = [&](std::size_t r) {
      return std::min(first + r * quarter, matrix.rows - 1);
    };
    const auto row = [&](std::size_t r) {
      return matrix.data + row_of(r) * row_bytes(kType, columns);
    };
    const std::byte* const rows[kRowsAtOnce] = {row(0), row(1), row(2), row(3)};
    for (std::size_t input = 0; input * columns < inputs.size(); input += kVectors) {
      Sums<kVectors> sums;
      for_each_sum<kVectors>([&](std::size_t v, std::size_t r)
                                 HWY_ATTR { sums[v][r] = hn::Zero(kFloats); });
      for (std::size_t column = 0, ahead = kFetchAheadBytes; column + kValues <= columns;
           column += kValues, ahead += kGroupBytes) {
#pragma GCC unroll 4
        for (const std::byte* start : rows)
          prefetch(reinterpret_cast<std::uintptr_t>(start) + ahead);
        for_each_sum<kVectors>([&](std::size_t v, std::size_t r) HWY_ATTR {
          const Group<kType> group(rows[r], column);
          const float* values = &inputs[(input + v) * columns + column];
#pragma GCC unroll 4
          for (std::size_t at = 0; at < kValues; at += kLanes) {
            sums[v][r] = hn::MulAdd(group(at), hn::LoadU(kFloats, values + at), sums[v][r]);
          }
        });
      }
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) {
        float totals[kRowsAtOnce];
        store_sums(sums[v], kRowsAtOnce, totals);
#pragma GCC unroll 4
        for (std::size_t r = 0; r < kRowsAtOnce; ++r)
          out[(input + v) * stride + row_of(r)] = totals[r];
      }
    }
  }
}

/// Adds the products of some columns of four f32 rows, from `row` on, and kVectors inputs. Past the
/// panel's end, its last row stands in.
template <std::size_t kVectors>
HWY_INLINE void accumulate(const Matrix& panel, std::size_t row, const float* inputs,
                           std::size_t column, std::size_t end, Ahead& ahead,
                           Sums<kVectors>& sums) {
  const std::size_t columns = panel.columns;
  const float* rows[kRowsAtOnce];
#pragma GCC unroll 4
  for (std::size_t r = 0; r < kRowsAtOnce; ++r) {
    rows[r] =
        reinterpret_cast<const float*>(panel.data) + std::min(row + r, panel.rows - 1) * columns;
  }
#pragma GCC unroll 2
  for (; column < end; column += kLanes, ahead.address += ahead.step) {
    prefetch(ahead.address);
    Vector values[kVectors];
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v)
      values[v] = hn::LoadU(kFloats, inputs + v * columns + column);
#pragma GCC unroll 4
    for (std::size_t r = 0; r < kRowsAtOnce; ++r) {
      const Vector weights = hn::LoadU(kFloats, rows[r] + column);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v)
        sums[v][r] = hn::MulAdd(weights, values[v], sums[v][r]);
    }
  }
}

template <std::size_t kVectors>
HWY_NOINLINE void multiply_panel(const Matrix& panel, const float* inputs, float* out,
                                 std::size_t stride, Ahead& shared_ahead) {
  const std::size_t whole = panel.columns - panel.columns % kLanes;
  Sums<kVectors> unfinished[kMostPanelRows / kRowsAtOnce];
  Ahead ahead = shared_ahead;
  for (std::size_t column = 0; column == 0 || column < whole; column += kColumnsAtOnce) {
    const std::size_t end = std::min(column + kColumnsAtOnce, whole);
    for (std::size_t row = 0; row < panel.rows; row += kRowsAtOnce) {
      Sums<kVectors>& kept = unfinished[row / kRowsAtOnce];
      Sums<kVectors> sums;
      for_each_sum<kVectors>([&](std::size_t v, std::size_t r) HWY_ATTR {
        sums[v][r] = column == 0 ? hn::Zero(kFloats) : kept[v][r];
      });
      accumulate<kVectors>(panel, row, inputs, column, end, ahead, sums);
      if (end < whole) {
        for_each_sum<kVectors>([&](std::size_t v, std::size_t r)
                                   HWY_ATTR { kept[v][r] = sums[v][r]; });
        continue;
      }
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v)
        store_sums(sums[v], panel.rows - row, out + v * stride + row);
    }
  }
  shared_ahead = ahead;
}

/// Widens each weight once for all the inputs.
void multiply_by_panels(const Matrix& matrix, std::span<const float> inputs, float* out,
                        std::size_t stride, float* scratch) {
  const std::size_t columns = matrix.columns;
  const std::size_t count = inputs.size() / columns;
  const std::size_t passes = (count + kVectorsAtOnce - 1) / kVectorsAtOnce;
  const std::size_t rows = panel_rows(columns);
  // Spread so that the next panel has just arrived when this one is done.
  const std::size_t step = row_bytes(matrix.type, 256) * kLanes * kRowsAtOnce / 256 / passes + 1;
  for (std::size_t row = 0; row < matrix.rows; row += rows) {
    Matrix panel = matrix.slice(row, std::min(rows, matrix.rows - row));
    Ahead ahead{reinterpret_cast<std::uintptr_t>(panel.slice(panel.rows, 0).data), step};
    if (matrix.type != WeightType::F32) {
      widen(panel, scratch);
      panel = {reinterpret_cast<const std::byte*>(scratch), WeightType::F32, panel.rows, columns};
    }
    for (std::size_t v = 0; v < count; v += kVectorsAtOnce) {
      const auto pass = count - v == 1   ? multiply_panel<1>
                        : count - v == 2 ? multiply_panel<2>
                                         : multiply_panel<kVectorsAtOnce>;
      pass(panel, &inputs[v * columns], out + v * stride + row, stride, ahead);
    }
  }
}

/// The last columns of rows that are no multiple of kLanes long, which only plain types can be.
void add_tails(const Matrix& matrix, std::span<const float> inputs, float* out,
               std::size_t stride) {
  const std::size_t columns = matrix.columns;
  const std::size_t tail = columns % kLanes;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    HWY_ALIGN float weights[kLanes] = {};
    widen({matrix.slice(row + 1, 0).data - row_bytes(matrix.type, tail), matrix.type, 1, tail},
          weights);
    for (std::size_t v = 0; v < inputs.size() / columns; ++v) {
      const Vector values = load_tail(&inputs[(v + 1) * columns - tail], tail);
      const Vector products = hn::Mul(hn::Load(kFloats, weights), values);
      out[v * stride + row] += hn::GetLane(hn::SumOfLanes(kFloats, products));
    }
  }
}

void multiply(const Matrix& matrix, std::span<const float> inputs, float* out, std::size_t stride,
              float* scratch) {
  const std::size_t count = inputs.size() / matrix.columns;
  if (count == kVectorsAtOnce && matrix.type == WeightType::F32) {
    multiply_stored<WeightType::F32, kVectorsAtOnce>(matrix, inputs, out, stride);
  } else if (count < kVectorsAtOnce) {
    with_type(matrix.type,
              [&](auto type) HWY_ATTR { multiply_stored<type(), 1>(matrix, inputs, out, stride); });
  } else {
    multiply_by_panels(matrix, inputs, out, stride, scratch);
  }
  if (matrix.columns % kLanes != 0) add_tails(matrix, inputs, out, stride);
}

}  // namespace
}  // namespace calrt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace calrt::kernels {

HWY_EXPORT(widen);
HWY_EXPORT(multiply);

void widen(const Matrix& matrix, std::size_t row, float* out) {
  HWY_DYNAMIC_DISPATCH(widen)(matrix.slice(row, 1), out);
}

std::size_t scratch_for(const Matrix& matrix) {
  if (matrix.type == WeightType::F32) return 0;
  return HWY_NAMESPACE::panel_rows(matrix.columns) * matrix.columns;
}

void multiply(const Matrix& matrix, std::span<const float> inputs, float* out, std::size_t stride,
              float* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply)(matrix, inputs, out, stride, scratch);
}

}  // namespace calrt::kernels
#endif
