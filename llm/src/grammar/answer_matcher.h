#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/byte_grammar.h"
#include "text/reply/reply_syntax.h"

namespace calrt {

/// Whether a thought comes before the answer.
struct ThoughtRules {
  const ThoughtSyntax* tags = nullptr;  ///< Null where a reply is all answer.
  bool is_open = false;                 ///< Whether the prompt has opened one.
  /// Without this, a reply can open one only where the answer could begin with the tag.
  bool may_open = false;
};

/// A place in a reply: any thought, which is free, and then an answer in a grammar. It splits them
/// where the ThoughtSplitter will. The calls are those of a ByteMatcher.
class AnswerMatcher {
 public:
  AnswerMatcher(std::shared_ptr<const ByteGrammar> grammar, ThoughtRules thought);

  bool push(std::string_view bytes);
  void pop(std::size_t pushes = 1);
  bool is_complete() const;
  std::string forced_bytes();

  bool is_before_answer() const { return places_.back().stage < Stage::Answer; }

 private:
  enum class Stage : std::uint8_t { Start, Thought, LineEnds, Answer, AnswerAfterThought };

  struct Place {
    Stage stage = Stage::Start;
    std::uint8_t matched = 0;  ///< How much of a tag, or how many line ends.
    bool may_be_answer = true;
    bool has_leading_space = false;
    ByteMatcher* pushed = nullptr;  ///< The one that went on for the push that led here.
  };

  /// Each takes the bytes of its own stage off `bytes`.
  bool take_start(std::string_view& bytes, Place& place);
  void take_thought(std::string_view& bytes, Place& place);

  std::shared_ptr<const ByteGrammar> grammar_;
  ThoughtRules thought_;
  /// There are two, since the first may have taken the start of a thought's tag.
  ByteMatcher answer_;
  std::optional<ByteMatcher> answer_after_thought_;
  std::vector<Place> places_;
};

}  // namespace calrt
