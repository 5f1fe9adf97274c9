#include "text/reply/call_extractor.h"

#include <utility>

#include "text/text.h"

namespace calrt {
namespace {

/// Models of every family fall back on this form.
constexpr CallSyntax kCommonCall;

bool is_white_space(char byte) { return trim({&byte, 1}).empty(); }

bool opens_json(char byte) { return byte == '{' || byte == '['; }

void move_calls(std::vector<ToolCall>& from, std::vector<ToolCall>& to) {
  for (ToolCall& call : from) to.push_back(std::move(call));
  from.clear();
}

}  // namespace

CallExtractor::CallExtractor(const ReplySyntax& syntax, OfferedTools tools, bool starts_in_thought)
    : syntax_(&syntax), tools_(std::move(tools)), in_thought_(starts_in_thought) {}

void CallExtractor::push(std::string_view text, Output out) {
  for (const char byte : text) {
    if (state_ != State::Words) held_ += byte;
    switch (state_) {
      case State::Words:
        push_in_words(byte, out);
        break;
      case State::OpeningTag:
        push_in_opening_tag(out);
        break;
      case State::BeforeBody:
        push_before_body(out);
        break;
      case State::Body:
        push_in_body(out);
        break;
      case State::AfterBody:
        push_after_body(out);
        break;
    }
  }
}

void CallExtractor::finish(bool has_ended_turn, Output out) {
  if (state_ == State::AfterBody) accept(held_.size(), out);
  if (held_.empty() && has_ended_turn && !thought_calls_.empty()) {
    move_calls(thought_calls_, out.calls);
  } else if (!held_.empty() || !follows_call_) {
    reject(held_.size(), out);
  }
}

void CallExtractor::push_in_words(char byte, Output out) {
  const bool needs_no_tags = syntax_->call.close.empty();
  if (follows_call_ && (is_white_space(byte) || (needs_no_tags && byte == ';'))) return;
  if (is_white_space(byte)) {
    space_ += byte;
    return;
  }
  held_ = byte;
  part_ = 0;
  if (byte == '<') {
    state_ = State::OpeningTag;
  } else if (needs_no_tags && opens_json(byte) && (is_at_answer_start_ || follows_call_)) {
    closing_tag_ = kCommonCall.close;
    begin_body(ArgumentStyle::JsonObject, out);
  } else {
    reject(held_.size(), out);
  }
}

void CallExtractor::push_in_opening_tag(Output out) {
  for (const CallSyntax* call : {&syntax_->call, &kCommonCall}) {
    if (!call->open.starts_with(held_)) continue;
    closing_tag_ = call->close.empty() ? kCommonCall.close : call->close;
    if (held_ == call->open) enter(State::BeforeBody);
    return;
  }
  reject(held_.size() - 1, out);
}

void CallExtractor::push_before_body(Output out) {
  if (skips_space()) return;
  const std::string_view start = body_start_of(syntax_->call.arguments);
  if (opens_json(part().front())) {
    begin_body(ArgumentStyle::JsonObject, out);
  } else if (part() == start) {
    begin_body(syntax_->call.arguments, out);
  } else if (!start.starts_with(part())) {
    reject(part_, out);
  }
}

void CallExtractor::push_in_body(Output out) {
  if (in_thought_ && held_.ends_with(syntax_->thought.close)) return reject(held_.size(), out);
  const CallBodyScanner::Verdict verdict = scanner_.scan(part());
  if (verdict == CallBodyScanner::Verdict::Open) return;
  if (verdict == CallBodyScanner::Verdict::Broken) return reject(held_.size() - 1, out);
  parsed_ = parse_call_body(part(), scanner_.style(), part_ == 0, tools_);
  parsed_.empty() ? reject(held_.size(), out) : enter(State::AfterBody);
}

void CallExtractor::push_after_body(Output out) {
  if (skips_space()) return;
  if (part() == closing_tag_) {
    accept(held_.size(), out);
  } else if (!closing_tag_.starts_with(part())) {
    syntax_->call.close.empty() ? accept(part_, out) : reject(part_, out);
  }
}

void CallExtractor::enter(State state) {
  state_ = state;
  part_ = held_.size();
}

void CallExtractor::begin_body(ArgumentStyle style, Output out) {
  state_ = State::Body;
  scanner_ = CallBodyScanner(style);
  push_in_body(out);
}

bool CallExtractor::skips_space() {
  if (part().size() > 1 || !is_white_space(held_.back())) return false;
  ++part_;
  return true;
}

void CallExtractor::accept(std::size_t end, Output out) {
  const std::string rest = held_.substr(end);
  move_calls(parsed_, in_thought_ ? thought_calls_ : out.calls);
  if (in_thought_) {
    thought_calls_text_.append(space_).append(held_, 0, end);
    space_.clear();
  } else {
    // Words on either side of the calls stay apart.
    if (space_.empty() || !has_words_) space_ = has_words_ ? "\n" : "";
    follows_call_ = true;
  }
  held_.clear();
  state_ = State::Words;
  push(rest, out);
}

void CallExtractor::reject(std::size_t end, Output out) {
  const std::string rest = held_.substr(end);
  held_.resize(end);
  for (std::string* text : {&thought_calls_text_, &space_, &held_}) {
    say(*text, out);
    text->clear();
  }
  thought_calls_.clear();
  follows_call_ = false;
  state_ = State::Words;
  push(rest, out);
}

void CallExtractor::say(std::string_view text, Output out) {
  out.words += text;
  for (const char byte : text) {
    has_words_ = true;
    is_at_answer_start_ = false;
    const std::string_view tag = in_thought_ ? syntax_->thought.close : syntax_->thought.open;
    if (byte != tag[thought_tag_matched_]) thought_tag_matched_ = 0;
    if (byte != tag[thought_tag_matched_] || ++thought_tag_matched_ < tag.size()) continue;
    thought_tag_matched_ = 0;
    is_at_answer_start_ = in_thought_;
    in_thought_ = !in_thought_;
  }
}

}  // namespace calrt
