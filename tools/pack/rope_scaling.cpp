#include "pack/rope_scaling.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace calrt::tools {
namespace {

constexpr double kWholeTurn = 2 * std::numbers::pi;

/// Each pair's frequency is a blend of its own and the slowed one, by `slowed_share(pair)`.
Rope blended_rope(float base, std::uint32_t head_size, double factor, const auto& slowed_share) {
  Rope rope{.base = base};
  for (std::uint32_t pair = 0; pair < head_size / 2; ++pair) {
    const double slowed = std::clamp(slowed_share(pair), 0.0, 1.0);
    rope.divisors.push_back(static_cast<float>(1 / (1 - slowed + slowed / factor)));
  }
  return rope;
}

}  // namespace

Rope linear_rope(float base, std::uint32_t head_size, double factor, double share) {
  Rope rope{.base = base};
  for (std::uint32_t pair = 0; pair < head_size / 2; ++pair) {
    rope.divisors.push_back(pair + 1 <= share * head_size / 2 ? static_cast<float>(factor) : 0);
  }
  return rope;
}

Rope llama3_rope(float base, std::uint32_t head_size, const Llama3Scaling& scaling) {
  return blended_rope(base, head_size, scaling.factor, [&](double pair) {
    const double turns =
        scaling.original_context / kWholeTurn / std::pow(double{base}, 2 * pair / head_size);
    if (turns < scaling.low_turns) return 1.0;
    if (turns >= scaling.high_turns) return 0.0;
    return (scaling.high_turns - turns) / (scaling.high_turns - scaling.low_turns);
  });
}

Rope yarn_rope(float base, std::uint32_t head_size, const YarnScaling& scaling) {
  const auto pair_with = [&](double turns) {
    return head_size / 2.0 * std::log(scaling.original_context / (turns * kWholeTurn)) /
           std::log(double{base});
  };
  double first = pair_with(scaling.high_turns);
  double last = pair_with(scaling.low_turns);
  if (scaling.whole_pairs) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, head_size - 1.0);
  const double length = last == first ? 0.001 : last - first;
  Rope rope = blended_rope(base, head_size, scaling.factor,
                           [&](double pair) { return (pair - first) / length; });
  rope.scale = static_cast<float>(yarn_scale(scaling.factor));
  return rope;
}

double yarn_scale(double factor, double strength) {
  return factor <= 1 ? 1 : 1 + 0.1 * strength * std::log(factor);
}

std::uint32_t yarn_context_length(const YarnScaling& scaling, std::uint32_t stated) {
  return static_cast<std::uint32_t>(
      std::clamp<double>(scaling.factor * scaling.original_context, stated, UINT32_MAX));
}

}  // namespace calrt::tools
