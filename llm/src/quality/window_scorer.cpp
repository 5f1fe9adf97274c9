#include "quality/window_scorer.h"

#include <algorithm>
#include <utility>

#include "logits/row_kernels.h"
#include "quality/divergence_kernels.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt {

WindowScorer::WindowScorer(ModelToScore model, const ScoringPlan& plan, const TextTokens& text,
                           const std::function<bool()>& is_cancelled)
    : plan_(plan),
      text_(text),
      is_cancelled_(is_cancelled),
      name_(model.package.root.string()),
      tokenizer_(model.text.tokenizer.value_or(plan.tokenizer)),
      executor_(std::move(model.package), std::move(model.device), std::move(model.options)),
      generator_(executor_, tokenizer_),
      row_(std::min(tokenizer_.size(), *executor_.plan().vocabulary_size)) {}

GenerationRequest WindowScorer::request_for(std::uint64_t begin, std::uint64_t end) const {
  std::vector<Token> prompt = plan_.windows.opening;
  const std::span<const Token> tokens = text_.between(plan_.windows.start_for(begin), end);
  prompt.insert(prompt.end(), tokens.begin(), tokens.end());
  const PromptScoring scoring{.first = static_cast<std::uint32_t>(prompt.size() - (end - begin))};
  return {.prompt = std::move(prompt), .max_new_tokens = 0, .scoring = scoring};
}

// A sampler passes over a NaN. In a measurement that would hide the very harm that is looked for.
std::span<const float> WindowScorer::usable_row(const LogitsView& logits) {
  logits.first(static_cast<std::uint32_t>(row_.size())).to_floats(row_);
  for (const Token missing : tokenizer_.missing_ids()) {
    if (missing < row_.size()) row_[missing] = kMinusInfinity;
  }
  if (has_broken_value(row_) || largest_of(row_) == kMinusInfinity) {
    fail(ErrorCode::InvalidLogits, "the device gave logits that are NaN or infinite");
  }
  return std::span(row_).first(plan_.vocabulary);
}

std::vector<float> WindowScorer::score(std::uint64_t begin, std::uint64_t end,
                                       const RowSink& on_row) {
  std::vector<float> scores;
  for (std::uint64_t next = begin; next < end;) {
    const std::uint64_t stop =
        std::min(end, plan_.windows.start_for(next) + plan_.windows.text_tokens());
    const auto on_logits = [&](const LogitsView& logits) {
      on_row(usable_row(logits));
      ++next;
    };
    GenerationResult result;
    try {
      result = generator_.generate(request_for(next, stop),
                                   {.is_cancelled = is_cancelled_, .on_logits = on_logits});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::InvalidLogits) throw;
      fail(error.code(),
           "{} gives logits that are NaN or infinite for {}; check its weights and its logits type",
           name_, text_.describe(next));
    }
    if (result.prompt_logprobs.empty()) break;
    for (const TokenLogprobs& score : result.prompt_logprobs) {
      if (score.chosen.logprob == kMinusInfinity && !std::exchange(has_warned_, true)) {
        log_warning("{} rules out the token at {}, so its perplexity is infinite", name_,
                    text_.describe(begin + scores.size()));
      }
      scores.push_back(score.chosen.logprob);
    }
  }
  return scores;
}

}  // namespace calrt
