#include "text/reply/reply_reader.h"

#include <utility>

namespace calrt {
namespace {

void read_words(std::optional<CallExtractor>& extractor, std::string_view text,
                CallExtractor::Output out) {
  if (extractor) return extractor->push(text, out);
  out.words += text;
}

}  // namespace

ReplyReader::ReplyReader(const ReplyOptions& options, std::vector<std::string> stops,
                         bool is_constrained)
    : separates_(options.separate_reasoning && options.syntax != nullptr),
      allows_parallel_calls_(options.parallel_tool_calls),
      call_id_prefix_(options.call_id_prefix),
      stop_matcher_(std::move(stops)) {
  if (options.syntax == nullptr) return;
  splitter_.emplace(options.syntax->thought, options.starts_in_thought, is_constrained);
  if (options.tools.empty()) return;
  const OfferedTools tools(options.tools);
  if (separates_) thought_calls_.emplace(*options.syntax, tools, true);
  answer_calls_.emplace(*options.syntax, tools, options.starts_in_thought && !separates_);
}

bool ReplyReader::push(std::string_view text, Piece& piece) {
  if (splitter_) splitter_->push(text, split_);
  take_split(piece);
  if (!separates_) take_answer(text, false, piece);
  return has_stopped_;
}

bool ReplyReader::push_hidden(std::string_view text, Piece& piece) {
  if (separates_) {
    if (is_thinking()) return false;
    splitter_->flush(split_);
    take_split(piece);
  }
  take_answer(text, true, piece);
  return has_stopped_;
}

bool ReplyReader::finish(bool has_ended_turn, Piece& piece) {
  if (splitter_) splitter_->flush(split_);
  take_split(piece);
  const std::size_t start = piece.text.size();
  stop_matcher_.finish(piece.text);
  read_words(answer_calls_, std::string_view(piece.text).substr(start), {piece.content, calls_});
  has_ended_turn = has_ended_turn && !has_stopped_;
  if (thought_calls_) thought_calls_->finish(has_ended_turn, {piece.reasoning_content, calls_});
  if (answer_calls_) answer_calls_->finish(has_ended_turn, {piece.content, calls_});
  number_calls(piece);
  return has_stopped_;
}

void ReplyReader::take_split(Piece& piece) {
  if (separates_) {
    piece.text += split_.before_answer;
    read_words(thought_calls_, split_.thought, {piece.reasoning_content, calls_});
    if (thought_calls_ && has_closed_thought()) {
      thought_calls_->finish(false, {piece.reasoning_content, calls_});
      thought_calls_.reset();
    }
    take_answer(split_.answer, false, piece);
  }
  for (std::string* text : {&split_.before_answer, &split_.thought, &split_.answer}) text->clear();
}

void ReplyReader::take_answer(std::string_view text, bool is_hidden, Piece& piece) {
  if (has_stopped_) return;
  const std::size_t start = piece.text.size();
  has_stopped_ = stop_matcher_.push(text, piece.text, is_hidden);
  read_words(answer_calls_, std::string_view(piece.text).substr(start), {piece.content, calls_});
  number_calls(piece);
}

void ReplyReader::number_calls(Piece& piece) {
  for (ToolCall& call : calls_) {
    if (call_count_ > 0 && !allows_parallel_calls_) break;
    call.id = call_id_prefix_ + std::to_string(call_count_++);
    piece.tool_calls.push_back(std::move(call));
  }
  calls_.clear();
}

void append_piece(const Piece& piece, GenerationResult& result) {
  result.text += piece.text;
  ChatMessage& message = result.message;
  message.content += piece.content;
  message.reasoning_content += piece.reasoning_content;
  message.tool_calls.insert(message.tool_calls.end(), piece.tool_calls.begin(),
                            piece.tool_calls.end());
}

}  // namespace calrt
