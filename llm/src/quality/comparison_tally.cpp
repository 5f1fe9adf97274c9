#include "quality/comparison_tally.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "text/utf8.h"

namespace calrt {

TokenPrediction ComparisonTally::prediction_of(float logprob,
                                               const LikeliestToken& likeliest) const {
  return {std::exp(double{logprob}), likeliest.token,
          to_valid_utf8(tokenizer_.bytes_of(likeliest.token)), likeliest.probability};
}

void ComparisonTally::add(const TextTokens& text, std::uint64_t begin, std::span<const float> model,
                          std::span<const float> against, std::span<const RowDivergence> rows) {
  for (std::size_t i = 0; i < model.size(); ++i) {
    const RowDivergence& row = rows[i];
    ++count_;
    against_sum_ += against[i];
    kl_sum_ += row.kl;
    kl_max_ = std::max(kl_max_, row.kl);
    agreements_ += row.model.token == row.against.token ? 1 : 0;

    const auto rank =
        std::ranges::upper_bound(places_, row.kl, std::greater(), &TextPlace::kl_divergence);
    if (row.kl == 0 || rank - places_.begin() >= most_places_) continue;
    places_.insert(rank, {.index = begin + i,
                          .kl_divergence = row.kl,
                          .model = prediction_of(model[i], row.model),
                          .against = prediction_of(against[i], row.against)});
    if (places_.size() > most_places_) places_.pop_back();
  }
  for (TextPlace& place : places_) {
    if (place.index >= begin) text.locate(place);
  }
}

TextComparison ComparisonTally::result() const {
  return {std::exp(-against_sum_ / count_), kl_sum_ / count_, kl_max_, agreements_ / count_,
          places_};
}

}  // namespace calrt
