#pragma once

#include <optional>
#include <span>
#include <vector>

#include "calrt/llm/generation.h"
#include "calrt/llm/model_plan.h"
#include "sampling/steered_sampler.h"

namespace calrt {

/// A job's logits stay on the host until all of them are scored, so it is asked for no more.
inline constexpr std::size_t kScoredBytesPerJob = std::size_t{32} << 20;

/// A request's part in a job while its prompt is being scored.
struct ScoringJob {
  std::uint32_t tokens = 0;
  std::uint32_t scores = 0;  ///< Its results for the scorer. One for a new token may follow them.
};

/// Works through the tokens of a prompt that are to be scored. What it has scored stays, so after a
/// fault it goes on from there.
class PromptScorer {
 public:
  /// `candidates` and `banned` are those of the request's sampler. `generates` is whether new
  /// tokens are to follow.
  PromptScorer(const PromptScoring& scoring, std::size_t prompt_length, bool generates,
               std::uint32_t candidates, std::span<const Token> banned);

  /// The index of the token to score next. That needs the logits which follow the one before it.
  std::uint32_t next() const { return first_ + static_cast<std::uint32_t>(scores_.size()); }
  bool is_done() const { return next() >= prompt_length_; }

  /// The job that follows `submitted` tokens. It has none where only results are awaited.
  ScoringJob job_after(std::uint32_t submitted, const ModelPlan& plan) const;

  /// Scores the next token of `prompt`. A call that throws changes nothing.
  void score(const LogitsView& logits, std::span<const Token> prompt);

  std::vector<TokenLogprobs> take_scores() { return std::move(scores_); }

 private:
  std::uint32_t first_;
  std::uint32_t prompt_length_;
  bool generates_;
  std::uint32_t candidates_;
  SteeredSampler sampler_;
  std::vector<TokenLogprobs> scores_;
};

}  // namespace calrt
