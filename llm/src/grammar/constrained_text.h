#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/tokenizer.h"
#include "grammar/answer_matcher.h"
#include "grammar/compiler.h"
#include "grammar/token_trie.h"
#include "sampling/token_filter.h"

namespace calrt {

/// One reply on its way through a constraint: it says which tokens may come next, and which must.
/// The text stays UTF-8. Use it under a WorkMeter; once that has thrown, only go_back() makes it of
/// use again.
class ConstrainedText final : public TokenFilter {
 public:
  /// `end_ids` are allowed where the text is complete. Throws as Constraint::check() does.
  ConstrainedText(const Constraint& constraint, Tokenizer tokenizer, std::vector<Token> end_ids,
                  ThoughtRules thought = {});

  bool allows(Token token) override;
  bool list_allowed(std::size_t effort, std::vector<Token>& tokens) override;

  /// Goes on by a token that is not an end id, or returns false and changes nothing. It may cut a
  /// character short, as the end of a thought's budget can.
  bool accept(Token token);

  /// The usual tokens of the text that must come next, short of any that what follows could join.
  /// They are valid until the next call, and not yet accepted.
  std::span<const Token> forced_tokens();

  /// Whether the text is complete, and nothing can be added.
  bool has_ended();
  std::size_t accepted_bytes() const { return accepted_.size(); }
  /// LimitExceeded, for a text with too many readings.
  [[noreturn]] void give_up() const;

  /// Notes the place, for go_back().
  void mark() { mark_ = {accepted_.size(), place_, dear_steps_, has_long_forced_text_}; }
  /// Follows the whole reply again, as far as the mark.
  void go_back();

  /// Whether another text is a whole one of the same constraint.
  bool matches(std::string_view text) const;

 private:
  /// How far the text is into a character: what the next byte may be, and how many are to come.
  struct Utf8Place {
    std::uint8_t missing = 0;
    std::uint8_t lowest = 0;
    std::uint8_t highest = 0;

    /// False if no UTF-8 goes on so.
    bool advance(char byte);
  };

  struct Mark {
    std::size_t accepted_bytes = 0;
    Utf8Place place;
    std::size_t dear_steps = 0;
    bool has_long_forced_text = false;
  };

  /// Replaces a matcher that an exception has spoiled.
  void follow_again();
  bool is_usable(Token token) const;
  bool may_start_with(char byte);
  /// Goes on by `bytes`, as ByteMatcher::push() does, if they keep the text UTF-8.
  bool push(std::string_view bytes, Utf8Place& place);
  /// Calls `visit` for each allowed token below `node`, until it returns false or `effort` is
  /// spent. Returns whether neither happened.
  template <typename Visit>
  bool walk(std::uint32_t node, Utf8Place place, std::size_t& effort, Visit visit);
  /// ByteMatcher::push(), within the limits on a step and on the reply.
  bool step(std::string_view bytes);
  /// Counts the work of going on by so many bytes against the reply's budget.
  void spend(std::size_t work, std::size_t bytes);
  std::string forced_bytes();
  /// The start of what must come next, found by trying every byte.
  std::string probe_forced_bytes();
  void encode_forced(std::string_view text);

  std::shared_ptr<const CompiledConstraint> compiled_;
  Tokenizer tokenizer_;
  std::shared_ptr<const TokenTrie> trie_;
  std::vector<Token> end_ids_;
  std::vector<Token> spelled_;       ///< The special tokens that a literal has.
  std::vector<Token> thought_tags_;  ///< Those of a thought's tags that are special.
  ThoughtRules thought_;
  std::unique_ptr<AnswerMatcher> matcher_;
  std::size_t free_work_per_byte_;
  std::size_t dear_steps_ = 0;  ///< Those that took more than their free work.
  std::string accepted_;
  bool has_long_forced_text_ = false;
  Utf8Place place_;
  /// What is known here of each first byte.
  enum class Answer : std::uint8_t { Unknown, Yes, No };
  std::array<Answer, 256> first_bytes_{};
  std::vector<Token> forced_;
  Mark mark_;
};

}  // namespace calrt
