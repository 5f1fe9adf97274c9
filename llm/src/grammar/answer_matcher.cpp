#include "grammar/answer_matcher.h"

#include <utility>

#include "text/text.h"

namespace calrt {

AnswerMatcher::AnswerMatcher(std::shared_ptr<const ByteGrammar> grammar, ThoughtRules thought)
    : grammar_(std::move(grammar)), thought_(thought), answer_(grammar_) {
  places_.push_back({.stage = thought.tags == nullptr ? Stage::Answer
                              : thought.is_open       ? Stage::Thought
                                                      : Stage::Start});
}

bool AnswerMatcher::push(std::string_view bytes) {
  Place place = places_.back();
  place.pushed = nullptr;
  if (place.stage == Stage::Start && !take_start(bytes, place)) return false;
  if (place.stage == Stage::Thought) take_thought(bytes, place);
  while (place.stage == Stage::LineEnds && !bytes.empty()) {
    const bool is_line_end = bytes.front() == '\n';
    if (is_line_end) bytes.remove_prefix(1);
    if (!is_line_end || ++place.matched == kLineEndsAfterThought) {
      place.stage = Stage::AnswerAfterThought;
    }
  }
  if (!bytes.empty()) {
    place.pushed = place.stage == Stage::Answer ? &answer_ : &answer_after_thought_.value();
    if (!place.pushed->push(bytes)) return false;
  }
  places_.push_back(place);
  return true;
}

bool AnswerMatcher::take_start(std::string_view& bytes, Place& place) {
  const std::string_view tag = thought_.tags->open;
  std::size_t taken = 0;
  for (; taken < bytes.size() && place.matched < tag.size(); ++taken) {
    if (bytes[taken] == tag[place.matched]) {
      ++place.matched;
    } else if (place.matched == 0 && trim(bytes.substr(taken, 1)).empty()) {
      place.has_leading_space = true;
    } else {
      place.stage = Stage::Answer;
      return place.may_be_answer;
    }
  }
  place.may_be_answer = place.may_be_answer && answer_.push(bytes.substr(0, taken));
  bytes.remove_prefix(taken);
  if (place.matched == tag.size()) {
    if (place.may_be_answer) answer_.pop();
    place.stage = Stage::Thought;
    place.matched = 0;
  } else if (place.may_be_answer) {
    place.pushed = &answer_;
  }
  return place.may_be_answer || (thought_.may_open && !place.has_leading_space);
}

void AnswerMatcher::take_thought(std::string_view& bytes, Place& place) {
  const std::string_view tag = thought_.tags->close;
  for (; !bytes.empty() && place.matched < tag.size(); bytes.remove_prefix(1)) {
    if (bytes.front() != tag[place.matched]) place.matched = 0;
    if (bytes.front() == tag[place.matched]) ++place.matched;
  }
  if (place.matched < tag.size()) return;
  place.stage = Stage::LineEnds;
  place.matched = 0;
  if (!answer_after_thought_) answer_after_thought_.emplace(grammar_);
}

void AnswerMatcher::pop(std::size_t pushes) {
  for (; pushes > 0; --pushes, places_.pop_back()) {
    if (ByteMatcher* matcher = places_.back().pushed) matcher->pop();
  }
}

bool AnswerMatcher::is_complete() const {
  const Place& place = places_.back();
  if (place.stage == Stage::Thought) return false;
  if (place.stage == Stage::Start || place.stage == Stage::Answer) {
    return place.may_be_answer && answer_.is_complete();
  }
  return answer_after_thought_.value().is_complete();
}

std::string AnswerMatcher::forced_bytes() {
  const Place& place = places_.back();
  if (place.stage == Stage::Thought || place.stage == Stage::LineEnds) return {};
  if (place.stage == Stage::AnswerAfterThought) return answer_after_thought_.value().forced_bytes();
  if (place.stage == Stage::Start) {
    if (!place.may_be_answer) return std::string(thought_.tags->open.substr(place.matched));
    if (thought_.may_open && !place.has_leading_space) return {};
  }
  return answer_.forced_bytes();
}

}  // namespace calrt
