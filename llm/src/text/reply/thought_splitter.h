#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "text/reply/reply_syntax.h"

namespace calrt {

/// What a stretch of a reply turned out to be.
struct SplitReply {
  std::string before_answer;  ///< As written: the thought, with its tags and line ends.
  std::string thought;
  std::string answer;
};

/// Splits the thought with which a reply begins, if it does, from the answer. The line ends around
/// the tags belong to neither.
class ThoughtSplitter {
 public:
  ThoughtSplitter(const ThoughtSyntax& syntax, bool starts_in_thought, bool is_constrained);

  /// Appends to `out` what is now certain.
  void push(std::string_view text, SplitReply& out);
  /// Appends what is held back as the possible start of a tag.
  void flush(SplitReply& out);

  bool is_thinking() const { return state_ == State::Thought; }
  bool has_closed_thought() const { return has_closed_thought_; }

 private:
  enum class State : std::uint8_t { Start, Thought, AfterThought, Answer };

  void push_at_start(char byte, SplitReply& out);
  void push_in_thought(char byte, SplitReply& out);
  void release(std::string& out);

  ThoughtSyntax syntax_;
  State state_;
  std::size_t line_ends_to_drop_;  ///< After the thought.
  std::string held_;               ///< White space, and then the start of a tag.
  std::size_t matched_ = 0;        ///< How much of the tag.
  bool has_words_ = false;
  bool has_closed_thought_ = false;
};

}  // namespace calrt
