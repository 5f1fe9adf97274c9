#include "sampling/shortlist.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace calrt {
namespace {

constexpr float kLowestScore = std::numeric_limits<float>::lowest();
constexpr std::size_t kMostBuckets = 2048;

/// Splits the range of some finite scores evenly; bucket 0 has the best.
class ScoreBuckets {
 public:
  explicit ScoreBuckets(std::span<const float> scores) : best_(largest_of(scores)) {
    const double range = best_ - std::ranges::min(scores);
    count_ = std::min(scores.size(), kMostBuckets);
    scale_ = range > 0 ? static_cast<double>(count_ - 1) / range : 0;
  }

  std::size_t count() const { return count_; }
  std::size_t of(float score) const { return static_cast<std::int32_t>((best_ - score) * scale_); }

 private:
  double best_;
  double scale_;
  std::size_t count_;
};

/// A score that every token of at least `weight` reaches, with a margin for rounding.
float floor_for_weight(const WeightCurve& curve, double weight) {
  const double exponent = std::max<double>(std::log2(weight), curve.least_exponent) - 0.01;
  return static_cast<float>(std::max<double>(curve.best + exponent / curve.scale, kLowestScore));
}

}  // namespace

void Shortlist::reserve(std::uint32_t size) {
  if (size <= capacity_) return;
  tokens_ = std::make_unique_for_overwrite<Token[]>(size);
  scores_ = std::make_unique_for_overwrite<float[]>(size);
  weights_ = std::make_unique_for_overwrite<float[]>(size);
  border_ = std::make_unique_for_overwrite<Ranked[]>(size);
  histogram_.reserve(kMostBuckets);
  capacity_ = size;
}

// Block maxima are scores of different tokens. So if the best of them are already enough, by count
// or by weight, no token below those is needed, and most blocks are never read again.
void Shortlist::take_best(ScoredRow& row, std::uint32_t count) {
  // Penalties may have taken some of those tokens down, so that more blocks are needed.
  const std::size_t all = row.maxima().size();
  for (std::size_t blocks = std::size_t{count} + (row.has_penalties() ? count / 2 : 0);;
       blocks *= 2) {
    const float floor = floor_for_count(row.maxima(), std::min(blocks, all));
    take_reaching(row, std::max(floor, kLowestScore));
    if (size_ >= count || floor <= kLowestScore) break;
    if (blocks < all) continue;
    take_reaching(row, kLowestScore);
    break;
  }
  std::fill_n(weights_.get(), size_, 1.0F);
  keep_until(count);
}

void Shortlist::take_nucleus(ScoredRow& row, const WeightCurve& curve, double total,
                             float fraction) {
  const double wanted = total * fraction;
  size_ = copy_reaching(row.maxima(), 0, kLowestScore, scores_.get(), tokens_.get());
  weigh(curve);
  const std::optional<Ranked> last = last_needed(wanted);
  // Failing that: all the tokens below this weight together fit in the part that is cut off.
  take_reaching(row, last ? last->score : floor_for_weight(curve, (total - wanted) / row.size()));
  weigh(curve);
  keep_until(wanted);
}

void Shortlist::keep_nucleus(const WeightCurve& curve, float fraction) {
  keep_until(weigh(curve) * fraction);
}

double Shortlist::weigh(const WeightCurve& curve) {
  return weigh_scores(scores(), curve, weights_.get());
}

void Shortlist::take_reaching(ScoredRow& row, float floor) {
  size_ = 0;
  const std::span<const float> maxima = row.maxima();
  for (std::uint32_t block = 0; block < maxima.size(); ++block) {
    if (maxima[block] < floor) continue;
    const ScoredRow::Stretch stretch = row.reaching(block, floor);
    size_ += copy_reaching(stretch.scores, stretch.first, floor, scores_.get() + size_,
                           tokens_.get() + size_);
  }
}

// Going down the ranks, the entry with which the weights add up to `weight`; none if they never do.
// A histogram finds its bucket, and only that bucket is sorted.
std::optional<Shortlist::Ranked> Shortlist::last_needed(double weight) {
  const ScoreBuckets buckets(scores());
  histogram_.assign(buckets.count(), 0);
  for (std::size_t i = 0; i < size_; ++i) histogram_[buckets.of(scores_[i])] += weights_[i];

  std::size_t bucket = 0;
  while (histogram_[bucket] < weight) {
    weight -= histogram_[bucket];
    if (++bucket == histogram_.size()) return std::nullopt;
  }

  Ranked* end = border_.get();
  for (std::uint32_t i = 0; i < size_; ++i) {
    if (buckets.of(scores_[i]) == bucket) *end++ = {scores_[i], i};
  }
  const auto comes_before = [](Ranked a, Ranked b) {
    return a.score > b.score || (a.score == b.score && a.index < b.index);
  };
  // A large bucket of bf16 scores is usually one value many times.
  if (!std::is_sorted(border_.get(), end, comes_before)) {
    std::sort(border_.get(), end, comes_before);
  }
  const Ranked* last = border_.get();
  for (; last + 1 != end && weights_[last->index] < weight; ++last) weight -= weights_[last->index];
  return *last;
}

void Shortlist::keep_until(double weight) {
  const std::optional<Ranked> last = last_needed(weight);
  if (!last) return;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < size_; ++i) {
    const float score = scores_[i];
    scores_[kept] = score;
    tokens_[kept] = tokens_[i];
    // Counted and not branched on: only the index is predictable.
    kept += i <= last->index ? score >= last->score : score > last->score;
  }
  size_ = kept;
}

}  // namespace calrt
