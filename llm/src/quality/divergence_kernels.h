#pragma once

#include <span>

namespace calrt {

/// Whether any value is NaN or plus infinity.
bool has_broken_value(std::span<const float> values);

/// The sum of weights[i] * (first[i] - second[i] - shift), over the weights that are not 0.
double weighted_difference(std::span<const float> weights, const float* first, const float* second,
                           float shift);

}  // namespace calrt
