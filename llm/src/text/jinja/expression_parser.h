#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "text/jinja/syntax.h"
#include "text/jinja/token_stream.h"

namespace calrt::jinja {

/// Parses what stands inside tags, with Jinja2's precedence.
class ExpressionParser {
 public:
  using Node = const Expression*;

  ExpressionParser(TokenStream& tokens, std::deque<Expression>& nodes)
      : tokens_(tokens), nodes_(nodes) {}

  Node expression();
  /// Expressions with commas between them, which make a tuple even without brackets. Where "if"
  /// has another meaning, as after "for x in", `conditional` is false.
  Node expression_list(bool conditional = true);
  /// What "for" or "set" assigns to.
  Node target();
  /// `input` put through the filter whose name stands here.
  Node filter(Node input);
  Value name();

  Expression* make(ExpressionKind kind, std::vector<Node> operands = {}, Value value = {});
  Node constant(Value value) { return make(ExpressionKind::Constant, {}, std::move(value)); }

 private:
  Node disjunction();
  Node conjunction();
  Node negation();
  Node comparison();
  Node binary(int min_precedence);
  Node unary();
  Node filters_and_tests(Node input);
  Node test(Node input);
  Node postfix(Node object);
  Node subscript(Node object);
  Node call(ExpressionKind kind, Node subject, Value callee_name = {});
  Node primary();
  Node number();
  Node collection(ExpressionKind kind, std::string_view closer);
  /// Passes the comma before another element and returns true, or else passes `closer`.
  bool has_element(bool first, std::string_view closer);

  TokenStream& tokens_;
  std::deque<Expression>& nodes_;
};

}  // namespace calrt::jinja
