#pragma once

#include <cstdint>

#include "reference_format/model.h"

// The published ways of stretching RoPE to a longer context, each as divisors of its angles. A head
// may have at most kMaxScaledHeadSize values.
namespace calrt::tools {

struct Llama3Scaling {
  double factor = 1;
  double original_context = 0;
  /// A pair that turns less often than the first in the original context is slowed by the whole
  /// factor, and one that turns more often than the second not at all.
  double low_turns = 0;
  double high_turns = 0;
};

struct YarnScaling {
  double factor = 1;
  double original_context = 0;
  double low_turns = 1;
  double high_turns = 32;
  bool whole_pairs = true;  ///< The ramp between the two starts and ends at a pair.
};

/// Only the first `share` of the pairs turn.
Rope linear_rope(float base, std::uint32_t head_size, double factor, double share = 1);
Rope llama3_rope(float base, std::uint32_t head_size, const Llama3Scaling& scaling);
/// Its scale is yarn_scale(factor).
Rope yarn_rope(float base, std::uint32_t head_size, const YarnScaling& scaling);
double yarn_scale(double factor, double strength = 1);

/// The original context, stretched, or the stated one if that is longer.
std::uint32_t yarn_context_length(const YarnScaling& scaling, std::uint32_t stated);

}  // namespace calrt::tools
