#include "text/jinja/token_stream.h"

#include <algorithm>

#include "support/fail.h"
#include "text/text.h"

namespace calrt::jinja {

TokenStream::TokenStream(std::vector<Token> tokens, int& line)
    : tokens_(std::move(tokens)), line_(line) {
  line_ = peek().line;
}

const Token& TokenStream::peek(std::size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

bool TokenStream::at(std::string_view word, std::size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == TokenKind::Name || token.kind == TokenKind::Symbol) && token.text == word;
}

const Token& TokenStream::next() {
  const Token& token = peek();
  ++position_;
  line_ = peek().line;
  return token;
}

bool TokenStream::skip(std::string_view word) {
  if (!at(word)) return false;
  next();
  return true;
}

void TokenStream::expect(std::string_view word) {
  if (!skip(word)) fail_expecting(quote(word));
}

const Token& TokenStream::expect(TokenKind kind, std::string_view description) {
  if (!at(kind)) fail_expecting(description);
  return next();
}

void TokenStream::fail_expecting(std::string_view expected) const {
  fail(ErrorCode::BadInput, "expected {}, not {}", expected,
       at(TokenKind::End) ? "the end of the template" : quote(peek().text));
}

}  // namespace calrt::jinja
