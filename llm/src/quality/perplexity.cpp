#include "calrt/llm/perplexity.h"

#include <cmath>
#include <numeric>

#include "files/spool.h"
#include "quality/comparison_tally.h"
#include "quality/window_scorer.h"
#include "support/fail.h"

namespace calrt {
namespace {

TextTokens open_text(const std::filesystem::path& path, const ScoringPlan& plan) {
  return {path, plan.tokenizer, plan.second_tokenizer, plan.vocabulary};
}

/// Reading is so much faster than scoring that a fault near a file's end should be found first.
std::uint64_t count_tokens(TextTokens text) {
  constexpr std::uint64_t kAtOnce = 1 << 14;
  for (std::uint64_t wanted = kAtOnce;; wanted += kAtOnce) {
    if (const std::uint64_t count = text.read_to(wanted); count < wanted) return count;
    text.forget_before(wanted);
  }
}

/// The model that is compared against. It goes first in each turn, and its rows wait for the other.
class Yardstick {
 public:
  Yardstick(ModelToScore model, const ScoringPlan& plan, const TextTokens& text,
            const PerplexityOptions& options, std::uint64_t longest_turn)
      : waiting_(longest_turn * plan.vocabulary * sizeof(float), kTurnBytesInMemory),
        scorer_(std::move(model), plan, text, options.is_cancelled),
        tally_(plan.tokenizer, options.places),
        row_(plan.vocabulary) {}

  /// False if it was cancelled.
  bool go_ahead(std::uint64_t begin, std::uint64_t end, const std::function<void()>& on_row) {
    waiting_.clear();
    divergences_.clear();
    scores_ = scorer_.score(begin, end, [&](std::span<const float> row) {
      waiting_.append(std::as_bytes(row));
      on_row();
    });
    return scores_.size() == end - begin;
  }

  void compare_next(std::span<const float> row) {
    waiting_.read_at(divergences_.size() * row.size_bytes(),
                     std::as_writable_bytes(std::span(row_)));
    divergences_.push_back(divergence_of(row, row_, scratch_));
  }

  void end_turn(const TextTokens& text, std::uint64_t begin, std::span<const float> scores) {
    tally_.add(text, begin, scores, scores_, divergences_);
  }

  TextComparison result() const { return tally_.result(); }

 private:
  Spool waiting_;
  WindowScorer scorer_;
  ComparisonTally tally_;
  std::vector<float> scores_;
  std::vector<RowDivergence> divergences_;
  std::vector<float> row_, scratch_;
};

}  // namespace

PerplexityReport measure_perplexity(const std::filesystem::path& path, ModelToScore model,
                                    std::optional<ModelToScore> against,
                                    const PerplexityOptions& options) {
  const ScoringPlan plan = plan_scoring(model, against, options);
  TextTokens text = open_text(path, plan);
  std::uint64_t begin = plan.windows.first_scored();
  std::uint64_t end = text.read_to(begin + plan.turn_tokens);
  if (end <= begin) {
    fail(ErrorCode::BadInput, "{}: {}; give a text of some thousand tokens", text.reader().name(),
         end == 0 ? "is empty" : "has only one token, and nothing comes before it to predict it");
  }
  const std::uint64_t total =
      text.reader().can_be_read_again() ? count_tokens(open_text(path, plan)) - begin : 0;

  WindowScorer scorer(std::move(model), plan, text, options.is_cancelled);
  std::optional<Yardstick> yardstick;
  if (against) yardstick.emplace(std::move(*against), plan, text, options, end - begin);

  std::uint64_t rows = 0;
  const auto count_row = [&] {
    if (options.progress) options.progress(++rows / (yardstick ? 2 : 1), total);
  };
  if (options.progress) options.progress(0, total);

  PerplexityReport report{.window = plan.windows.size, .stride = plan.windows.stride};
  double sum = 0;
  while (begin < end) {
    std::vector<float> scores;
    if (!yardstick || yardstick->go_ahead(begin, end, count_row)) {
      scores = scorer.score(begin, end, [&](std::span<const float> row) {
        if (yardstick) yardstick->compare_next(row);
        count_row();
      });
    }
    if (yardstick) yardstick->end_turn(text, begin, scores);
    sum = std::accumulate(scores.begin(), scores.end(), sum);
    report.scored_tokens += scores.size();
    report.cancelled = scores.size() < end - begin;
    if (report.cancelled) break;
    begin = end;
    text.forget_before(plan.windows.start_for(begin));
    end = text.read_to(begin + plan.turn_tokens);
  }
  report.perplexity = std::exp(-sum / static_cast<double>(report.scored_tokens));
  if (yardstick) report.comparison = yardstick->result();
  return report;
}

}  // namespace calrt
