#include "backends/reference/products.h"

#include <algorithm>
#include <cstdint>

namespace calrt {
namespace {

/// Fetching a weight takes about as long as multiplying it by this many inputs.
constexpr std::size_t kInputsPerFetch = 4;

std::uint64_t cost_of_row(const Product& product) {
  const std::size_t fetching = kInputsPerFetch * product.projection.matrix.columns;
  return product.inputs.empty() ? 0 : fetching + product.inputs.size();
}

void multiply_rows(const Product& product, std::size_t first, std::size_t count, float* scratch) {
  const auto& [matrix, bias] = product.projection;
  float* const out = product.out + first;
  kernels::multiply(matrix.slice(first, count), product.inputs, out, matrix.rows, scratch);
  if (bias.rows == 0) return;
  kernels::widen(bias, 0, scratch);
  for (std::size_t input = 0; input < product.inputs.size() / matrix.columns; ++input) {
    kernels::add({scratch + first, count}, {out + input * matrix.rows, count});
  }
}

}  // namespace

void multiply_all(WorkerPool& pool, std::span<const Product> products) {
  std::uint64_t cost = 0;
  for (const Product& product : products) {
    const auto& [matrix, bias] = product.projection;
    pool.reserve_scratch(std::max(kernels::scratch_for(matrix), bias.columns));
    cost += cost_of_row(product) * matrix.rows;
  }
  // More parts than threads, so that a thread that comes late or runs slowly holds nobody up.
  const std::size_t parts = pool.size() == 1 ? 1 : 2 * pool.size();
  pool.for_each(parts, [&](std::size_t part, std::size_t thread) {
    std::uint64_t before = 0;
    for (const Product& product : products) {
      const std::uint64_t row_cost = cost_of_row(product);
      if (row_cost == 0) continue;
      const std::size_t rows = product.projection.matrix.rows;
      const auto first_row_of = [&](std::size_t some_part) {
        const std::uint64_t row = (std::max(cost * some_part / parts, before) - before) / row_cost;
        return row >= rows ? rows : row / kernels::kRowsAtOnce * kernels::kRowsAtOnce;
      };
      const std::size_t first = first_row_of(part);
      const std::size_t end = first_row_of(part + 1);
      if (first < end) multiply_rows(product, first, end - first, pool.scratch(thread));
      before += row_cost * rows;
    }
  });
}

}  // namespace calrt
