#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/call_body.h"

namespace calrt {

/// Takes tool calls out of a text as it comes, with the white space around them. Anything else
/// stays words: a malformed call, and one inside a thought, unless it ends the model's turn.
/// The result does not depend on where the text is cut, and the time is linear in its length.
class CallExtractor {
 public:
  /// Where to append what is now certain. The calls have no ids.
  struct Output {
    std::string& words;
    std::vector<ToolCall>& calls;
  };

  CallExtractor(const ReplySyntax& syntax, OfferedTools tools, bool starts_in_thought);

  void push(std::string_view text, Output out);

  /// Appends the rest. A whole call counts even without its closing tag.
  void finish(bool has_ended_turn, Output out);

 private:
  enum class State : std::uint8_t { Words, OpeningTag, BeforeBody, Body, AfterBody };

  void push_in_words(char byte, Output out);
  void push_in_opening_tag(Output out);
  void push_before_body(Output out);
  void push_in_body(Output out);
  void push_after_body(Output out);

  void enter(State state);
  void begin_body(ArgumentStyle style, Output out);
  /// What is held from `part_` on.
  std::string_view part() const { return std::string_view(held_).substr(part_); }
  /// Whether the part is still one byte of white space, which it then leaves behind.
  bool skips_space();
  /// Each of these ends with what is held before `end`, and reads the bytes from there again.
  void accept(std::size_t end, Output out);
  void reject(std::size_t end, Output out);
  void say(std::string_view text, Output out);

  const ReplySyntax* syntax_;
  OfferedTools tools_;
  State state_ = State::Words;
  std::string space_;     ///< White space that may turn out to precede a call.
  std::string held_;      ///< What follows it: the call so far.
  std::size_t part_ = 0;  ///< Where in it the tag or the body that is being read begins.
  std::string_view closing_tag_;
  CallBodyScanner scanner_{ArgumentStyle::JsonObject};
  std::vector<ToolCall> parsed_;
  bool follows_call_ = false;
  bool has_words_ = false;
  bool is_at_answer_start_ = true;

  bool in_thought_;
  std::size_t thought_tag_matched_ = 0;
  /// The calls with which the thought ends so far, and their text.
  std::vector<ToolCall> thought_calls_;
  std::string thought_calls_text_;
};

}  // namespace calrt
