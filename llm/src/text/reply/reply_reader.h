#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/generation.h"
#include "text/reply/call_extractor.h"
#include "text/reply/stop_matcher.h"
#include "text/reply/thought_splitter.h"

namespace calrt {

/// Reads a reply's text, as it comes, into thought, answer and calls, up to a stop string. The
/// result does not depend on where the text is cut. Each call appends to a piece what is now
/// certain, and returns whether a stop string has appeared; only finish() may follow that.
class ReplyReader {
 public:
  /// Throws as StopMatcher and OfferedTools do.
  ReplyReader(const ReplyOptions& options, std::vector<std::string> stops,
              bool is_constrained = false);

  bool push(std::string_view text, Piece& piece);
  /// Text that stop strings see, and nobody else.
  bool push_hidden(std::string_view text, Piece& piece);
  /// `has_ended_turn` says that the model chose to end, and was not cut short.
  bool finish(bool has_ended_turn, Piece& piece);

  /// Whether the text so far ends inside the thought with which the reply began.
  bool is_thinking() const { return splitter_ && splitter_->is_thinking(); }
  bool has_closed_thought() const { return splitter_ && splitter_->has_closed_thought(); }

 private:
  /// Passes on what the splitter has left in `split_`, if reasoning is apart.
  void take_split(Piece& piece);
  void take_answer(std::string_view text, bool is_hidden, Piece& piece);
  void number_calls(Piece& piece);

  bool separates_;
  bool allows_parallel_calls_;
  std::string call_id_prefix_;
  StopMatcher stop_matcher_;
  std::optional<ThoughtSplitter> splitter_;
  std::optional<CallExtractor> thought_calls_;  ///< While a thought that is apart may go on.
  std::optional<CallExtractor> answer_calls_;
  std::size_t call_count_ = 0;
  bool has_stopped_ = false;
  SplitReply split_;             ///< Scratch.
  std::vector<ToolCall> calls_;  ///< Scratch.
};

/// Adds a piece's text and message to a result's.
void append_piece(const Piece& piece, GenerationResult& result);

}  // namespace calrt
