#pragma once

#include <array>
#include <span>
#include <vector>

#include "logits/row_kernels.h"
#include "sampling/penalties.h"

namespace calrt {

struct TokenScore {
  Token token = 0;
  float logit = 0;
  float score = 0;  ///< What stands in for the logit.
};

/// A row of logits with penalties, and with a few of them replaced. One pass bounds each block's
/// scores; after it, only the blocks that can matter are read again.
class ScoredRow {
 public:
  /// `replaced` is in token order and within the row. It and `penalties` stay valid while this row
  /// is used. InvalidLogits if every score is NaN or minus infinity.
  void scan(const LogitsView& logits, std::span<const TokenScore> replaced,
            Penalties* penalties = nullptr);

  /// Scans again, with `tokens` ruled out. Once at most after each scan().
  void strike(std::span<const TokenScore> tokens);

  std::uint32_t size() const { return logits_.size(); }
  float best() const { return best_; }
  bool has_penalties() const { return penalties_ != nullptr; }
  /// Each block's largest score; never NaN. For a block with penalties it may be more, up to
  /// best(), until block() has read it.
  std::span<const float> maxima() const { return maxima_; }

  /// One block's scores, valid until the next call.
  std::span<const float> block(std::uint32_t index);

  struct Stretch {
    Token first;
    std::span<const float> scores;
  };

  /// A part of a block with all of its scores that reach `floor`, as its maximum does. The others
  /// are only sure to be below it. Valid until the next call.
  Stretch reaching(std::uint32_t index, float floor);

  /// The lowest token with the best score.
  Token argmax();

 private:
  void apply_replacements();
  void find_best();
  bool is_penalised(std::uint32_t index) const { return penalties_ && penalties_->touches(index); }
  std::span<const TokenScore> replaced_in(std::uint32_t index) const;
  /// The scores [begin, end) of a block. A logit below `floor` gets no penalty.
  std::span<const float> part(std::uint32_t index, std::uint32_t begin, std::uint32_t end,
                              float floor = kMinusInfinity);

  LogitsView logits_;
  std::span<const TokenScore> replaced_;
  std::vector<TokenScore> with_struck_;
  Penalties* penalties_ = nullptr;
  std::vector<std::uint32_t> replaced_before_;  ///< For each block, and for the row's end.
  std::vector<float> maxima_;
  float best_ = kMinusInfinity;
  alignas(64) std::array<float, kLogitBlock> block_;
};

}  // namespace calrt
