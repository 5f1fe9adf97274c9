#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/tokenizer.h"

namespace calrt {

/// The ids of a text with nothing added, in which a special token's spelling is text.
std::vector<Token> encode_plain(const Tokenizer& tokenizer, std::string_view text);

/// Gives the ids of encode_plain() for a text that comes in pieces, and keeps only its end.
///
/// No place is safe to cut at for every tokenizer. So the last tokens are held back, as more text
/// may change them, and the start is forgotten only once the end is seen to give the same ids
/// without it.
class PiecewiseEncoder {
 public:
  explicit PiecewiseEncoder(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  /// Takes whole characters, and appends the ids that are now certain.
  void push(std::string_view piece, std::vector<Token>& out);
  /// Appends the rest.
  void finish(std::vector<Token>& out);

  std::size_t held_bytes() const { return text_.size(); }

 private:
  std::vector<Token> encode_held() const;

  Tokenizer tokenizer_;
  std::string text_;
  std::vector<Token> given_;  ///< What `text_` starts with, and is not to be given again.
  std::size_t next_try_ = 0;  ///< The size of `text_` at which to try again to shorten it.
};

}  // namespace calrt
