#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "calrt/llm/generation.h"
#include "calrt/llm/tokenizer.h"
#include "sampling/steered_sampler.h"

namespace calrt {

class ConstrainedText;
struct WorkLimits;

/// A request's constraint, from token to token. A reasoning model may think before its answer. Each
/// call is within the limits on matching.
class ReplyConstraint {
 public:
  /// No token is forced that is suppressed, or from `vocabulary` on. Throws as Constraint::check()
  /// does.
  ReplyConstraint(const GenerationRequest& request, const Tokenizer& tokenizer,
                  std::uint32_t vocabulary);
  ~ReplyConstraint();

  /// The token that has to come next, if there is one.
  std::optional<Token> forced_token() const {
    return forced_.empty() ? std::nullopt : std::optional(forced_.front());
  }
  Token sample(SteeredSampler& sampler, const LogitsView& logits);
  /// Goes on by a token that is not an end id.
  void accept(Token token);

  /// Other limits for each sample() and accept(). They must outlive the object.
  void keep_within(const WorkLimits& limits) { limits_ = &limits; }
  /// After one of those has met a limit, goes back to before it. That takes as long as the reply's
  /// tokens have so far.
  void undo();

  /// Whether the reply is complete, and nothing can be added.
  bool has_ended() const { return has_ended_; }
  bool is_whole_reply(std::string_view text) const;

 private:
  void look_ahead();

  std::unique_ptr<ConstrainedText> text_;
  const WorkLimits* limits_;
  std::uint32_t vocabulary_;
  std::vector<Token> suppressed_;  ///< Sorted.
  std::span<const Token> forced_;
  bool has_ended_ = false;
  std::chrono::nanoseconds time_taken_{};  ///< By accept().
};

}  // namespace calrt
