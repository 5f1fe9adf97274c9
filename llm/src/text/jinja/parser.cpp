#include "text/jinja/parser.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "text/jinja/expression_parser.h"
#include "text/jinja/shadowing.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

bool asks_about_later_items(const Expression& node) {
  if (node.kind != ExpressionKind::Attribute && node.kind != ExpressionKind::Constant) return false;
  if (!node.value.is(Kind::String)) return false;
  const std::string_view name = node.value.view();
  return name == "last" || name == "length" || name == "nextitem" || name.starts_with("revindex");
}

class StatementParser {
 public:
  StatementParser(TokenStream& tokens, SyntaxTree& tree)
      : tokens_(tokens), tree_(tree), expressions_(tokens, tree.expressions) {}

  void run() {
    tree_.body = block();
    if (!tokens_.at(TokenKind::End)) {
      fail(ErrorCode::BadInput, "{} belongs to no open block", quote(tokens_.peek().text));
    }
  }

 private:
  Statement& make(StatementKind kind) {
    return tree_.statements.emplace_back(Statement{.kind = kind, .line = tokens_.peek().line});
  }

  void end_tag() { tokens_.expect(TokenKind::BlockEnd, "\"%}\""); }

  /// Statements up to the end, or up to the word of a tag that ends or divides a block.
  Block block() {
    const Descent descent(kMaxNesting);
    Block statements;
    while (!tokens_.at(TokenKind::End)) {
      if (!tokens_.at(TokenKind::BlockBegin)) {
        statements.push_back(&output());
        continue;
      }
      tokens_.next();
      if (tokens_.at("else") || tokens_.at("elif") || tokens_.peek().text.starts_with("end")) break;
      statements.push_back(&statement());
      end_tag();
    }
    return statements;
  }

  /// The end of the opening tag, and the block after it.
  Block body() {
    tokens_.skip(":");
    end_tag();
    return block();
  }

  /// A body whose output becomes a value, and which "break" therefore cannot leave.
  Block captured_body(const Statement& opener, std::string_view closer) {
    const bool in_loop = std::exchange(in_loop_, false);
    Block statements = body();
    in_loop_ = in_loop;
    close(opener, closer);
    return statements;
  }

  void close(const Statement& opener, std::string_view closer) {
    if (tokens_.skip(closer)) return;
    tokens_.fail_expecting(fmt::format("\"{}\" for the block of line {}", closer, opener.line));
  }

  Statement& output() {
    Statement& node = make(StatementKind::Print);
    const Token& token = tokens_.next();
    if (token.kind == TokenKind::Data) {
      node.expression = expressions_.constant(Value::string(token.text));
    } else {
      node.expression = expressions_.expression_list();
      tokens_.expect(TokenKind::PrintEnd, "\"}}\"");
    }
    return node;
  }

  Statement& statement() {
    if (tokens_.skip("if")) return if_block();
    if (tokens_.skip("for")) return for_block();
    if (tokens_.skip("set")) return assignment();
    if (tokens_.skip("macro")) return macro();
    if (tokens_.skip("filter")) return print_block(expressions_.filter(printed()), "endfilter");
    if (tokens_.skip("generation")) return print_block(printed(), "endgeneration");
    if (!tokens_.at(TokenKind::Name)) tokens_.fail_expecting("the name of a tag");
    if (!tokens_.at("break") && !tokens_.at("continue")) {
      fail(ErrorCode::Unsupported, "the tag {} is not supported", quote(tokens_.peek().text));
    }
    if (!in_loop_) fail(ErrorCode::BadInput, "{} is outside a loop", quote(tokens_.peek().text));
    return make(tokens_.next().text == "break" ? StatementKind::Break : StatementKind::Continue);
  }

  Statement& if_block() {
    Statement& first = make(StatementKind::If);
    Statement* branch = &first;
    while (true) {
      branch->expression = expressions_.expression_list(false);
      branch->body = body();
      if (!tokens_.skip("elif")) break;
      Statement& next = make(StatementKind::If);
      branch->otherwise = {&next};
      branch = &next;
    }
    if (tokens_.skip("else")) branch->otherwise = body();
    close(first, "endif");
    return first;
  }

  Statement& for_block() {
    Statement& node = make(StatementKind::For);
    node.target = expressions_.target();
    tokens_.expect("in");
    node.expression = expressions_.expression_list(false);
    if (tokens_.skip("if")) node.condition = expressions_.expression();
    if (tokens_.at("recursive")) fail(ErrorCode::Unsupported, "recursive loops are not supported");
    const auto earlier = static_cast<std::ptrdiff_t>(tree_.expressions.size());
    const bool in_loop = std::exchange(in_loop_, true);
    node.body = body();
    in_loop_ = in_loop;
    node.looks_ahead =
        node.condition != nullptr && std::any_of(tree_.expressions.begin() + earlier,
                                                 tree_.expressions.end(), asks_about_later_items);
    if (tokens_.skip("else")) node.otherwise = body();
    close(node, "endfor");
    return node;
  }

  const Expression* printed() { return expressions_.make(ExpressionKind::Body); }

  const Expression* with_filters(const Expression* input) {
    while (tokens_.skip("|")) input = expressions_.filter(input);
    return input;
  }

  Statement& assignment() {
    Statement& node = make(StatementKind::Set);
    node.target = expressions_.target();
    if (tokens_.skip("=")) {
      node.expression = expressions_.expression_list();
    } else {
      node.expression = with_filters(printed());
      node.body = captured_body(node, "endset");
    }
    return node;
  }

  Statement& print_block(const Expression* input, std::string_view closer) {
    Statement& node = make(StatementKind::Print);
    node.expression = with_filters(input);
    node.body = captured_body(node, closer);
    return node;
  }

  Statement& macro() {
    Statement& node = make(StatementKind::Macro);
    node.target = expressions_.make(ExpressionKind::Variable, {}, expressions_.name());
    Expression* parameters = expressions_.make(ExpressionKind::List);
    tokens_.expect("(");
    while (!tokens_.skip(")")) {
      if (!parameters->operands.empty()) tokens_.expect(",");
      const Value name = expressions_.name();
      const Expression* fallback = tokens_.skip("=")
                                       ? expressions_.expression()
                                       : expressions_.constant(Value::undefined(name));
      parameters->operands.push_back(expressions_.make(ExpressionKind::Keyword, {fallback}, name));
    }
    node.expression = parameters;
    node.body = captured_body(node, "endmacro");
    return node;
  }

  TokenStream& tokens_;
  SyntaxTree& tree_;
  ExpressionParser expressions_;
  bool in_loop_ = false;
};

}  // namespace

void parse_tree(std::string_view source, SyntaxTree& tree, int& line) {
  TokenStream tokens(tokenize(source, line), line);
  StatementParser(tokens, tree).run();
  shadow_callers_variables(tree);
}

}  // namespace calrt::jinja
