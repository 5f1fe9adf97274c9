#include "schedule/prompt_scorer.h"

#include <algorithm>

namespace calrt {
namespace {

std::size_t scored_rows_per_job(const ModelPlan& plan) {
  const LogitsLayout& layout = plan.prefill.contract.logits;
  if (!layout.row_per_token) return 1;
  return std::max<std::size_t>(1, kScoredBytesPerJob / element_size(layout.type) / layout.width);
}

}  // namespace

PromptScorer::PromptScorer(const PromptScoring& scoring, std::size_t prompt_length, bool generates,
                           std::uint32_t candidates, std::span<const Token> banned)
    : first_(scoring.first),
      prompt_length_(static_cast<std::uint32_t>(prompt_length)),
      generates_(generates),
      candidates_(candidates),
      sampler_({.logprobs = scoring.alternatives}, {}, banned) {}

ScoringJob PromptScorer::job_after(std::uint32_t submitted, const ModelPlan& plan) const {
  // No token of the prompt follows its last, so that is sent only to generate.
  const std::uint32_t last = prompt_length_ - 1;
  const std::uint32_t first_read = std::max(submitted, next() - 1);
  const auto end = static_cast<std::uint32_t>(std::min<std::size_t>(
      {generates_ ? prompt_length_ : last, std::size_t{submitted} + plan.prefill_chunk,
       first_read + scored_rows_per_job(plan)}));
  return {end - submitted, std::max(std::min(end, last), first_read) - first_read};
}

void PromptScorer::score(const LogitsView& logits, std::span<const Token> prompt) {
  scores_.push_back(sampler_.score(logits.first(candidates_), prompt[next()]));
}

}  // namespace calrt
