#pragma once

#include <cstdint>
#include <optional>

#include "calrt/llm/perplexity.h"
#include "quality/windows.h"

namespace calrt {

/// All that is decided about scoring a text before anything is deployed.
struct ScoringPlan {
  Tokenizer tokenizer;
  std::optional<Tokenizer> second_tokenizer;  ///< Where each of two models has one.
  std::uint32_t vocabulary = 0;               ///< The ids that every model and tokenizer has.
  TextWindows windows;
  /// How many tokens one model scores before the other catches up, while their logits wait.
  std::uint32_t turn_tokens = 0;
};

/// Up to so many bytes of a turn's logits are in memory, and more in a file.
inline constexpr std::uint64_t kTurnBytesInMemory = 64 << 20;

/// Throws as measure_perplexity() does for models or options that will not do.
ScoringPlan plan_scoring(const ModelToScore& model, const std::optional<ModelToScore>& against,
                         const PerplexityOptions& options);

}  // namespace calrt
