#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <vector>

#include "grammar/reply_constraint.h"
#include "grammar/work_meter.h"
#include "sampling/steered_sampler.h"

namespace calrt {

/// Takes a constrained reply on, a token at a time. That is microseconds of work, but can be a
/// second. So given a `patience`, it stops work that outlasts it, and does that and later work on a
/// thread of its own, until tokens are quick again. The tokens are the same either way.
class ConstrainedChooser {
 public:
  /// Throws as a ReplyConstraint does.
  ConstrainedChooser(const GenerationRequest& request, const Tokenizer& tokenizer,
                     std::uint32_t vocabulary, std::optional<std::chrono::nanoseconds> patience);
  ConstrainedChooser(const ConstrainedChooser&) = delete;
  ConstrainedChooser& operator=(const ConstrainedChooser&) = delete;
  ~ConstrainedChooser() { abandon(); }

  /// Goes on by `forced`, or else by a token that it draws from `logits`. Returns that token,
  /// unless it is late. `sampler` is then in use, and `logits` are not.
  std::optional<Token> choose(std::optional<Token> forced, SteeredSampler& sampler,
                              const LogitsView& logits);

  /// Whether the next token will be late, whatever it is.
  bool is_slow() const { return is_slow_; }
  bool is_late() const { return late_.valid(); }
  /// The late token, if it comes within `timeout`. Throws what choose() would have.
  std::optional<Token> collect(std::chrono::nanoseconds timeout);
  bool was_forced() const { return was_forced_; }
  /// Makes any work on a late token end soon. No token can follow.
  void abandon() { is_unwanted_ = true; }

  /// While a token is late, only its is_whole_reply() may be called.
  const ReplyConstraint& constraint() const { return constraint_; }

 private:
  /// Does what is left to do for `token_`.
  void follow(SteeredSampler& sampler, const LogitsView& logits);
  /// Returns whether that was done within the patience. If not, the constraint needs undo().
  bool follow_briefly(SteeredSampler& sampler, const LogitsView& logits);

  ReplyConstraint constraint_;
  std::vector<Token> end_ids_;
  std::optional<std::chrono::nanoseconds> patience_;
  std::atomic<bool> is_unwanted_ = false;
  WorkLimits limits_;
  std::chrono::nanoseconds time_since_draw_{};  ///< Forced tokens come in runs, and add up.
  bool is_slow_ = false;
  int quick_tokens_ = 0;  ///< Late ones in succession that need not have been.
  std::optional<Token> token_;
  bool was_forced_ = false;
  std::vector<float> logits_;
  std::future<void> late_;  ///< Last, since destroying it waits for the thread.
};

}  // namespace calrt
