#pragma once

#include <string_view>
#include <vector>

#include "text/jinja/lexer.h"

namespace calrt::jinja {

/// The parser's place among the tokens. A word is a name or a symbol.
class TokenStream {
 public:
  /// `line` follows the current token, so that it locates an Error.
  TokenStream(std::vector<Token> tokens, int& line);

  const Token& peek(std::size_t ahead = 0) const;
  bool at(TokenKind kind) const { return peek().kind == kind; }
  bool at(std::string_view word, std::size_t ahead = 0) const;

  const Token& next();
  /// Passes the word, if it stands here.
  bool skip(std::string_view word);
  void expect(std::string_view word);
  const Token& expect(TokenKind kind, std::string_view description);

  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int& line_;
};

}  // namespace calrt::jinja
