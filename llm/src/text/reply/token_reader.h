#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/generation.h"
#include "calrt/llm/tokenizer.h"
#include "text/reply/reply_reader.h"

namespace calrt {

/// The token that a model has for a tag, if any. A tag may go on in plain text, as Gemma's names
/// its channel.
std::optional<Token> token_of_tag(const Tokenizer& tokenizer, std::string_view tag);

/// A ReplyReader for tokens. A special token is text if it is one of the reply's tags, is seen by
/// stop strings if one of them spells it, and is dropped otherwise.
class TokenReader {
 public:
  /// Reads only what `request` says of text. Throws as ReplyReader does.
  TokenReader(const GenerationRequest& request, const Tokenizer& tokenizer);

  /// These two are as ReplyReader's.
  bool push(Token token, Piece& piece);
  bool finish(bool has_ended_turn, Piece& piece);

  /// Whether a model ends its turn with such a token. At any other, a caller has cut it short.
  bool can_end_turn(Token token) const { return !is_text(token); }

  /// The token that has to come next, to close a thought that has used up its budget.
  std::optional<Token> forced_token() const;

  bool is_thinking() const { return reader_.is_thinking(); }

 private:
  bool is_text(Token token) const;
  void keep_budget(bool was_thinking);

  Tokenizer tokenizer_;
  Detokenizer detokenizer_;
  ReplyReader reader_;
  std::vector<Token> tags_;
  std::vector<Token> in_stop_strings_;
  std::vector<Token> thought_ending_;
  std::optional<std::uint32_t> budget_;  ///< What is left of it.
  bool is_ending_thought_ = false;
  std::size_t forced_count_ = 0;
  bool has_stopped_ = false;
  std::string decoded_;  ///< Scratch.
};

}  // namespace calrt
