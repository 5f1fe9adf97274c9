#pragma once

#include <cstddef>
#include <span>

#include "calrt/data_type.h"

namespace calrt {

/// Turns scores into unnormalised probabilities: 2 to the power of (score - best) * scale, so that
/// the best token weighs 1. NaN, and any exponent below `least_exponent`, weighs 0.
struct WeightCurve {
  /// Even the largest vocabulary of such weights sums to less than 1e-12 of the best one.
  static constexpr float kNegligibleExponent = -64;

  float best = 0;
  float scale = 1;
  float least_exponent = kNegligibleExponent;
};

/// Writes a weight for each score, none of which exceeds the best, and returns their sum.
double weigh_scores(std::span<const float> scores, WeightCurve curve, float* weights);

/// The largest bf16 value that at least `count` of `scores` reach, or minus infinity.
float floor_for_count(std::span<const float> scores, std::size_t count);

/// Copies the scores that reach `floor`, with their tokens, and returns how many they are. The
/// first score is that of `first`. Both outputs need room for all of `scores`.
std::size_t copy_reaching(std::span<const float> scores, Token first, float floor,
                          float* kept_scores, Token* kept_tokens);

}  // namespace calrt
