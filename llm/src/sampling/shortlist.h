#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sampling/score_kernels.h"
#include "sampling/scored_row.h"

namespace calrt {

/// The tokens still in the running, in token order. Tokens rank by score, then by lowest id.
class Shortlist {
 public:
  /// Makes room for a row of `size` tokens. No other call allocates.
  void reserve(std::uint32_t size);

  /// Becomes the `count` best tokens of `row`, or all that it has; `count` is not 0.
  void take_best(ScoredRow& row, std::uint32_t count);

  /// Becomes the fewest best tokens of `row` that weigh `fraction` of `total`, the row's weight.
  /// Finding that has read every block with any weight, so their maxima are scores.
  void take_nucleus(ScoredRow& row, const WeightCurve& curve, double total, float fraction);

  /// Keeps the fewest best tokens that have `fraction` of the list's weight.
  void keep_nucleus(const WeightCurve& curve, float fraction);

  /// Gives each token its weight, and returns the sum.
  double weigh(const WeightCurve& curve);

  std::span<const Token> tokens() const { return {tokens_.get(), size_}; }
  std::span<const float> scores() const { return {scores_.get(), size_}; }
  /// Valid after weigh().
  std::span<const float> weights() const { return {weights_.get(), size_}; }

 private:
  struct Ranked {
    float score;
    std::uint32_t index;
  };

  void take_reaching(ScoredRow& row, float floor);
  std::optional<Ranked> last_needed(double weight);
  void keep_until(double weight);

  // Plain arrays, as vectors would write to pages that are seldom needed.
  std::unique_ptr<Token[]> tokens_;
  std::unique_ptr<float[]> scores_;
  std::unique_ptr<float[]> weights_;
  std::unique_ptr<Ranked[]> border_;
  std::vector<double> histogram_;
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
};

}  // namespace calrt
