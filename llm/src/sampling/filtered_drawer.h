#pragma once

#include <optional>
#include <vector>

#include "sampling/allowed_tokens.h"
#include "sampling/drawer.h"

namespace calrt {

/// Draws with exactly the distribution of masking a row first and sampling after, while asking a
/// filter about as few tokens as it can. Greedy and top-k draws give the very same token too.
class FilteredDrawer {
 public:
  /// Both must outlive the object.
  FilteredDrawer(const SamplingOptions& options, Drawer& whole)
      : options_(options), whole_(whole) {}

  /// From the row that `whole` has scanned and reserved for. The first try takes
  /// uniform_draw(seed, index). BadInput if no token is allowed.
  Token draw(TokenFilter& filter, std::uint64_t seed, std::uint64_t index);

 private:
  /// The weight of some of the tokens that were asked about.
  double weight_of(std::span<const TokenScore> tokens, const TokenScore* before = nullptr) const;
  double weight_of(float score) const;
  bool is_top_k_settled() const;
  std::optional<Token> draw_until_allowed(TokenFilter& filter);
  bool is_in_nucleus(const TokenScore& drawn, double row_weight, std::size_t struck);
  Token draw_among_found();
  double next_uniform();

  const SamplingOptions& options_;
  Drawer& whole_;
  AllowedTokens allowed_;
  WeightCurve curve_;  ///< From the best allowed token.
  std::uint64_t seed_ = 0;
  std::uint64_t index_ = 0;

  // The allowed tokens as a row of their own.
  Drawer among_found_;
  std::vector<TokenScore> sorted_;
  std::vector<float> scores_;
};

}  // namespace calrt
