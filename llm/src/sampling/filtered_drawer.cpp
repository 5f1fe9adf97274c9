#include "sampling/filtered_drawer.h"

#include <algorithm>
#include <cmath>

#include "sampling/random.h"
#include "support/fail.h"

namespace calrt {
namespace {

constexpr std::uint64_t kSeedStepPerTry = 0xD1B54A32D192ED03U;
// These change speed, not the distribution.
constexpr std::size_t kTriesBeforeListing = 16;
constexpr std::size_t kListingEffortPerTry = 16;

}  // namespace

Token FilteredDrawer::draw(TokenFilter& filter, std::uint64_t seed, std::uint64_t index) {
  seed_ = seed;
  index_ = index;
  const bool has_top_k =
      !is_greedy(options_) && options_.top_k != 0 && options_.top_k < whole_.row.size();
  allowed_.start(whole_.row, whole_.shortlist, filter, has_top_k ? options_.top_k : 1);
  while (allowed_.found().empty() && !allowed_.is_complete()) allowed_.extend();
  if (allowed_.found().empty()) {
    fail(ErrorCode::BadInput,
         "the constraint allows no token here; see whether every text that it begins can be "
         "finished, and whether logit_bias or the model's suppressed tokens rule that out");
  }
  const TokenScore best = std::ranges::min(allowed_.found(), ranks_before);
  if (is_greedy(options_) || std::isinf(best.score)) return best.token;

  curve_ = curve_for(best.score, options_.temperature);
  if (has_top_k) {
    while (!is_top_k_settled()) allowed_.extend();
  } else if (const std::optional<Token> token = draw_until_allowed(filter)) {
    return *token;
  }
  return draw_among_found();
}

double FilteredDrawer::weight_of(float score) const {
  const float exponent = (score - curve_.best) * curve_.scale;
  return exponent >= curve_.least_exponent ? std::exp2(exponent) : 0;
}

double FilteredDrawer::weight_of(std::span<const TokenScore> tokens,
                                 const TokenScore* before) const {
  double weight = 0;
  for (const TokenScore& entry : tokens) {
    if (before == nullptr || ranks_before(entry, *before)) weight += weight_of(entry.score);
  }
  return weight;
}

// The rest of the k may be missing if they could not move the nucleus's edge, whatever they weigh.
bool FilteredDrawer::is_top_k_settled() const {
  const auto found = allowed_.found();
  if (allowed_.is_complete() || found.size() >= options_.top_k) return true;
  const double heaviest_missing = weight_of(allowed_.bound());
  if (options_.top_p == 1)
    return heaviest_missing == 0 || heaviest_missing * 1.001 < options_.min_p;
  const double known = weight_of(found);
  const double most = known + heaviest_missing * static_cast<double>(options_.top_k - found.size());
  double nucleus = 0;
  for (const TokenScore& entry : found) {
    nucleus += weight_of(entry.score);
    if (nucleus >= options_.top_p * known) break;
  }
  return nucleus >= options_.top_p * most;
}

// Rejection sampling: each try gives a token that passes every test in proportion to its weight, or
// nothing. So the tries may stop at any time, as they do once all allowed tokens are known.
std::optional<Token> FilteredDrawer::draw_until_allowed(TokenFilter& filter) {
  if (allowed_.is_complete()) return std::nullopt;
  ScoredRow& row = whole_.row;
  // A refused token may have had nearly all of the weight.
  const std::size_t struck = allowed_.refused().size();
  if (struck > 0) row.strike(allowed_.refused());

  const WeightCurve final_curve = curve_for(curve_.best, options_.temperature, options_.min_p);
  const bool has_nucleus = options_.top_p < 1;
  if (!has_nucleus) {
    // One draw need not weigh the whole row.
    const Token token = whole_.weights.draw(row, final_curve, next_uniform());
    if (filter.allows(token)) return token;
  }
  const double row_weight = whole_.weights.total(row, has_nucleus ? curve_ : final_curve);
  for (std::size_t tries = 1, listing_at = kTriesBeforeListing; !allowed_.is_complete(); ++tries) {
    const Token token = whole_.weights.token_at(row, has_nucleus ? curve_ : final_curve,
                                                next_uniform() * row_weight);
    if (filter.allows(token)) {
      if (!has_nucleus) return token;
      const TokenScore drawn{.token = token,
                             .score = row.block(token / kLogitBlock)[token % kLogitBlock]};
      if ((drawn.score - curve_.best) * curve_.scale >= final_curve.least_exponent &&
          is_in_nucleus(drawn, row_weight, struck)) {
        return token;
      }
    }
    if (tries == listing_at) {
      allowed_.try_listing(tries * kListingEffortPerTry);
      listing_at *= 4;
    }
  }
  return std::nullopt;
}

// It is, if the allowed tokens before it weigh less than top_p of all allowed tokens. Both weights
// are known only within what has not been asked about, which is mostly close enough.
bool FilteredDrawer::is_in_nucleus(const TokenScore& drawn, double row_weight, std::size_t struck) {
  for (;; allowed_.extend()) {
    const double before = weight_of(allowed_.found(), &drawn);
    const double known = weight_of(allowed_.found());
    // The best token is in it even at a top_p of 0.
    const bool is_light_enough = before == 0 || before < options_.top_p * known;
    if (allowed_.is_complete()) return is_light_enough;
    if (is_light_enough && !ranks_before(allowed_.last(), drawn)) return true;
    const double most = std::max(known, row_weight - weight_of(allowed_.refused().subspan(struck)));
    if (before >= options_.top_p * most) return false;
  }
}

Token FilteredDrawer::draw_among_found() {
  sorted_.assign(allowed_.found().begin(), allowed_.found().end());
  if (sorted_.size() == 1) return sorted_.front().token;
  if (!allowed_.is_complete()) std::ranges::sort(sorted_, {}, &TokenScore::token);
  scores_.clear();
  for (const TokenScore& entry : sorted_) scores_.push_back(entry.score);
  const LogitsView scores(scores_);
  among_found_.reserve(scores);
  among_found_.row.scan(scores, {});
  return sorted_[among_found_.draw(options_, next_uniform())].token;
}

double FilteredDrawer::next_uniform() {
  const double uniform = uniform_draw(seed_, index_);
  seed_ += kSeedStepPerTry;
  return uniform;
}

}  // namespace calrt
