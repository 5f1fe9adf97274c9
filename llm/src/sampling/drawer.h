#pragma once

#include "calrt/llm/sampler.h"
#include "sampling/row_weights.h"
#include "sampling/shortlist.h"

namespace calrt {

/// The curve for a temperature, with what `min_p` rules out at no weight.
WeightCurve curve_for(float best, float temperature, float min_p = 0);

inline bool is_greedy(const SamplingOptions& options) {
  return options.temperature == 0 || options.top_k == 1;
}

/// A row, with the scratch space for drawing from it. It carries nothing from one token to the
/// next.
struct Drawer {
  /// Makes room to rank and weigh a row of this size.
  void reserve(const LogitsView& logits) {
    shortlist.reserve(logits.size());
    weights.resize(block_count(logits));
  }

  /// The token of `row` that `uniform`, in [0, 1), falls on after temperature, top-k, top-p and
  /// min-p.
  Token draw(const SamplingOptions& options, double uniform);

  ScoredRow row;
  Shortlist shortlist;
  RowWeights weights;
};

}  // namespace calrt
