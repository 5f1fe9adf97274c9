#include "text/reply/token_reader.h"

#include <algorithm>

namespace calrt {

std::optional<Token> token_of_tag(const Tokenizer& tokenizer, std::string_view tag) {
  return tokenizer.find(tag.substr(0, tag.find('>') + 1));
}

TokenReader::TokenReader(const GenerationRequest& request, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer),
      detokenizer_(tokenizer, {.skip_special = false, .continues_text = request.continues_text}),
      reader_(request.reply, request.stop, request.constraint.has_value()) {
  for (const std::string& stop : request.stop) {
    for (const Token token : tokenizer.encode(stop, {.add_special_tokens = false})) {
      if (tokenizer.is_special(token)) in_stop_strings_.push_back(token);
    }
  }
  const ReplySyntax* syntax = request.reply.syntax;
  if (syntax == nullptr) return;
  const CallSyntax common;
  for (const std::string_view tag : {syntax->thought.open, syntax->thought.close, syntax->call.open,
                                     syntax->call.close, common.open, common.close, kGemmaQuote}) {
    if (const auto token = token_of_tag(tokenizer, tag)) tags_.push_back(*token);
  }
  budget_ = request.reply.thinking_budget;
  if (budget_)
    thought_ending_ = tokenizer.encode(syntax->thought.ending, {.add_special_tokens = false});
  keep_budget(false);
}

bool TokenReader::push(Token token, Piece& piece) {
  const bool was_thinking = is_thinking();
  const bool had_closed_thought = reader_.has_closed_thought();
  if (is_text(token)) {
    decoded_.clear();
    detokenizer_.push(token, decoded_);
    has_stopped_ = reader_.push(decoded_, piece);
  } else if (std::ranges::count(in_stop_strings_, token) > 0) {
    has_stopped_ = reader_.push_hidden(tokenizer_.bytes_of(token), piece);
  }
  piece.in_thought = is_thinking() || reader_.has_closed_thought() != had_closed_thought;
  keep_budget(was_thinking);
  return has_stopped_;
}

bool TokenReader::finish(bool has_ended_turn, Piece& piece) {
  decoded_.clear();
  detokenizer_.finish(decoded_);
  if (!has_stopped_) reader_.push(decoded_, piece);
  piece.in_thought = piece.in_thought || is_thinking();
  return reader_.finish(has_ended_turn, piece);
}

std::optional<Token> TokenReader::forced_token() const {
  if (!is_ending_thought_ || forced_count_ >= thought_ending_.size()) return std::nullopt;
  return thought_ending_[forced_count_];
}

bool TokenReader::is_text(Token token) const {
  return !tokenizer_.is_special(token) || std::ranges::count(tags_, token) > 0;
}

void TokenReader::keep_budget(bool was_thinking) {
  if (is_ending_thought_) {
    ++forced_count_;
  } else if (budget_ && is_thinking()) {
    if (was_thinking) --*budget_;
    is_ending_thought_ = *budget_ == 0;
  }
}

}  // namespace calrt
