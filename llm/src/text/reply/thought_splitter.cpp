#include "text/reply/thought_splitter.h"

#include <limits>

#include "text/text.h"

namespace calrt {

ThoughtSplitter::ThoughtSplitter(const ThoughtSyntax& syntax, bool starts_in_thought,
                                 bool is_constrained)
    : syntax_(syntax),
      state_(starts_in_thought ? State::Thought : State::Start),
      line_ends_to_drop_(is_constrained ? kLineEndsAfterThought
                                        : std::numeric_limits<std::size_t>::max()) {}

void ThoughtSplitter::push(std::string_view text, SplitReply& out) {
  for (; !text.empty() && state_ != State::Answer; text.remove_prefix(1)) {
    const char byte = text.front();
    if (state_ == State::Start) {
      push_at_start(byte, out);
    } else if (state_ == State::Thought) {
      push_in_thought(byte, out);
    } else if (byte == '\n' && line_ends_to_drop_ > 0) {
      --line_ends_to_drop_;
      out.before_answer += byte;
    } else {
      state_ = State::Answer;
      out.answer += byte;
    }
  }
  out.answer += text;
}

void ThoughtSplitter::flush(SplitReply& out) {
  if (state_ == State::Start) {
    release(out.answer);
    state_ = State::Answer;
  } else if (matched_ > 0) {
    release(out.thought);
  }
}

void ThoughtSplitter::push_at_start(char byte, SplitReply& out) {
  held_ += byte;
  if (byte != syntax_.open[matched_]) {
    if (matched_ > 0 || !trim({&byte, 1}).empty()) flush(out);
  } else if (++matched_ == syntax_.open.size()) {
    release(out.before_answer);
    state_ = State::Thought;
  }
}

void ThoughtSplitter::push_in_thought(char byte, SplitReply& out) {
  out.before_answer += byte;
  if (byte != syntax_.close[matched_]) flush(out);
  if (byte == '\n' && !has_words_) return;
  held_ += byte;
  has_words_ = true;
  if (byte != syntax_.close[matched_]) {
    if (byte != '\n') release(out.thought);
  } else if (++matched_ == syntax_.close.size()) {
    matched_ = 0;
    state_ = State::AfterThought;
    has_closed_thought_ = true;
  }
}

void ThoughtSplitter::release(std::string& out) {
  out += held_;
  held_.clear();
  matched_ = 0;
}

}  // namespace calrt
