#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/reference/floats.h"
#include "backends/reference/kv_cache.h"
#include "reference_format/model.h"

namespace calrt {

/// RoPE for all layers. Those that turn their heads alike share one table.
class Rotations {
 public:
  explicit Rotations(const ModelShape& shape);

  void set_positions(std::span<const TokenStep> steps);
  /// `heads` holds the same number of a layer's heads for each of those steps.
  void rotate(std::size_t layer, std::span<float> heads) const;

 private:
  struct Table {
    std::vector<float> frequencies;
    float scale = 1;
    Floats turns;  ///< The cosines and then the sines, for each step.

    bool operator==(const Table&) const = default;
  };

  std::vector<Table> tables_;
  std::vector<std::size_t> table_of_layer_;
};

}  // namespace calrt
