#pragma once

#include <vector>

#include "calrt/llm/sampler.h"

namespace calrt::test {

struct History {
  std::vector<Token> prompt;
  std::vector<Token> banned;
  std::vector<Token> generated;
};

/// Each token's chance of being chosen, by the definitions: a full sort, and sums in doubles.
std::vector<double> plain_probabilities(std::vector<float> logits, const SamplingOptions& options,
                                        const History& history = {});

}  // namespace calrt::test
