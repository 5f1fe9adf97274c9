#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "calrt/llm/sampler.h"
#include "logits/row_kernels.h"

namespace calrt {

/// The repetition, presence and frequency penalties. The tokens that have one grow in number with
/// the sequence, so no step goes through them all: they are scored where the row is read.
class Penalties {
 public:
  Penalties(const SamplingOptions& options, std::span<const Token> prompt);

  bool is_active() const { return repetition_ != 1 || presence_ != 0 || frequency_ != 0; }
  /// Whether a score can exceed its logit.
  bool can_raise() const { return repetition_ < 1 || presence_ < 0 || frequency_ < 0; }

  /// Makes room for a row of this size. The other calls stay within it, and allocate nothing.
  void fit(std::uint32_t size);

  void record(Token generated);

  bool touches(std::uint32_t block) const { return is_active() && blocks_[block].is_touched; }
  /// What no score of a touched block exceeds, if no logit exceeds `largest`.
  float bound(std::uint32_t block, float largest) const;

  float score(Token token, float logit) const;
  /// Turns the logits from `first` on, which starts a group, into scores. Those below `floor` stay
  /// as they are.
  void apply(Token first, std::span<float> logits, float floor);

  /// How many tokens apply() has scored: the work done.
  std::uint64_t applied() const { return applied_; }

 private:
  struct Block {
    bool is_touched = false;
    float least_subtracted = 0;
  };

  void mark(Token token);
  float subtracted_from(Token token) const;
  float scaled(float logit) const;

  float repetition_;
  float presence_;
  float frequency_;
  std::vector<Token> prompt_;
  std::vector<Block> blocks_;
  std::vector<std::uint64_t> seen_;  ///< For each group, the tokens of the prompt or the output.
  std::vector<std::uint32_t> times_generated_;  ///< Empty where they do not matter.
  std::uint64_t applied_ = 0;
};

}  // namespace calrt
