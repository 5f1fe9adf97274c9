#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>

#include "calrt/llm/executor.h"
#include "calrt/llm/generation.h"
#include "calrt/llm/tokenizer.h"
#include "sampling/steered_sampler.h"
#include "schedule/prompt_scorer.h"
#include "text/reply/token_reader.h"

namespace calrt {

/// Room for this many new tokens is made at once, so that a usual generation never reallocates.
inline constexpr std::uint32_t kReservedTokens = 4096;

/// What a request must fit.
struct ModelLimits {
  std::uint32_t context_length = 0;
  std::uint32_t vocabulary = 0;
  bool gives_logits = true;
  bool samples_on_device = false;
  bool keeps_kv = true;
  /// Where the device runs ahead: the context of a greedy request, and its longest prompt.
  std::uint32_t ahead_context = 0;
  std::uint32_t ahead_prompt = 0;
  /// How long a constraint may keep the scheduler's thread. Without it, no token is ever late.
  std::optional<std::chrono::nanoseconds> constraint_patience;

  /// Unsupported if the package cannot speculate as asked.
  static ModelLimits of(const ModelPlan& plan, const DeviceCapabilities& device,
                        std::uint32_t speculate);
};

class ConstrainedChooser;

/// One request on its way to a result: it turns steps into tokens and text, and knows when to end.
/// It knows nothing of KV rows or jobs, so it lasts through a device's recovery.
class Completion {
 public:
  /// Throws for a request that cannot be served. Its clock starts here.
  Completion(GenerationRequest request, const ModelLimits& limits,
             const std::optional<Tokenizer>& tokenizer);
  Completion(Completion&&) noexcept;
  Completion& operator=(Completion&&) noexcept;
  ~Completion();

  /// The prompt and the tokens so far. The next token follows all of them.
  std::span<const Token> history() const { return history_; }
  /// How many more tokens there may be.
  std::uint32_t remaining() const {
    return max_length_ - static_cast<std::uint32_t>(history_.size());
  }
  bool finished() const { return finished_; }

  /// Whether a device that runs ahead can tell its tokens: each is the largest logit.
  bool runs_ahead() const { return runs_ahead_; }

  /// Null unless some of the prompt is still to be scored.
  PromptScorer* scorer() { return scorer_.get(); }
  /// Once the scorer is done. Returns what to stream.
  Piece end_scoring();
  /// The history as far as the first token that needs the logits before it, for
  /// plan_prefix_reuse().
  std::span<const Token> reusable_history() const {
    return scorer_ ? history().first(scorer_->next()) : history();
  }

  /// For a job on a graph that samples on the device.
  float temperature() const { return temperature_; }

  /// Reads from the device what advance() needs of a result: its logits, or its sampled token.
  void fetch(const Step& step, std::size_t result) const;

  /// Takes the next token from a step's result, which it waits for. Returns what to stream, or null
  /// if there is nothing; that is valid until the next call. A fault of the device changes nothing.
  const Piece* advance(const Step& step, std::size_t result);

  bool is_constrained() const { return chooser_ != nullptr; }
  /// The token that the constraint or the thought's budget puts next, whatever the logits say.
  std::optional<Token> forced_token() const;
  /// Takes that token with no step, as advance() would.
  const Piece* advance_forced();

  /// Whether one of those two has left its token to another thread, as a slow constraint does.
  /// Until advance_late() has taken it, none is forced and no other may be asked for.
  bool is_late() const;
  /// Whether its next token will be late too, so that a draft could not be checked.
  bool is_slow() const;
  /// Takes that token, if it comes within `timeout`.
  const Piece* advance_late(std::chrono::nanoseconds timeout);

  /// Ends the completion early, and returns the last piece as advance() does.
  const Piece* cancel();
  /// The same, for the reason Length: the device can go no further.
  const Piece* cut_short();

  GenerationStats& stats() { return result_.stats; }
  GenerationResult take_result();

 private:
  using Clock = std::chrono::steady_clock;

  const Piece* take_if_chosen(std::optional<Token> token);
  const Piece* take(Token token, bool is_forced);
  void count_sampled_token();
  void finish(FinishReason reason, bool has_ended_turn);
  const Piece* publish_piece();

  Clock::time_point started_ = Clock::now();
  bool runs_ahead_;
  std::uint32_t max_length_;
  std::uint32_t candidates_;  ///< Ids from here on are padding, or unknown to the tokenizer.
  bool samples_on_host_;
  float temperature_;
  bool wants_logprobs_;
  std::unique_ptr<PromptScorer> scorer_;
  std::unique_ptr<ConstrainedChooser> chooser_;
  std::optional<TokenReader> reader_;
  SteeredSampler sampler_;
  std::vector<Token> end_ids_;
  std::vector<Token> history_;
  Piece piece_;
  GenerationResult result_;
  bool finished_ = false;
};

}  // namespace calrt
