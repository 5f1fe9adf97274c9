#pragma once

#include <span>

#include "backends/reference/kernels.h"
#include "backends/reference/worker_pool.h"

namespace calrt {

struct Projection {
  kernels::Matrix matrix;
  kernels::Matrix bias;  ///< Has no rows if there is none.
};

struct Product {
  Projection projection;
  std::span<const float> inputs;  ///< Any number of vectors, back to back.
  float* out = nullptr;           ///< Gets a value for each row of the matrix, for each vector.
};

/// Shares the products out evenly, in one turn of the pool.
void multiply_all(WorkerPool& pool, std::span<const Product> products);

}  // namespace calrt
