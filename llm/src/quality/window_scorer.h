#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "calrt/llm/generator.h"
#include "quality/scoring_plan.h"
#include "quality/text_tokens.h"

namespace calrt {

/// One deployed model, which scores a text a stretch at a time. Each stretch goes on from the KV
/// that the last one left, where the device still has that.
class WindowScorer {
 public:
  /// Takes the logits that precede a token, as far as ScoringPlan::vocabulary.
  using RowSink = std::function<void(std::span<const float>)>;

  /// The references must outlive the object.
  WindowScorer(ModelToScore model, const ScoringPlan& plan, const TextTokens& text,
               const std::function<bool()>& is_cancelled);

  /// The log-probabilities of the tokens from `begin` to `end`; fewer if it is cancelled.
  std::vector<float> score(std::uint64_t begin, std::uint64_t end, const RowSink& on_row);

 private:
  GenerationRequest request_for(std::uint64_t begin, std::uint64_t end) const;
  std::span<const float> usable_row(const LogitsView& logits);

  const ScoringPlan& plan_;
  const TextTokens& text_;
  const std::function<bool()>& is_cancelled_;
  std::string name_;
  Tokenizer tokenizer_;
  Executor executor_;
  Generator generator_;
  std::vector<float> row_;
  bool has_warned_ = false;
};

}  // namespace calrt
