#include "text/jinja/expression_parser.h"

#include <charconv>

#include "support/fail.h"
#include "text/jinja/characters.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

using Node = ExpressionParser::Node;

struct Infix {
  std::string_view word;
  Operator op;
  int precedence;
};

constexpr int kComparisonPrecedence = 0;
constexpr Infix kInfixes[] = {
    {"==", Operator::Equal, 0},      {"!=", Operator::NotEqual, 0},
    {"<", Operator::Less, 0},        {"<=", Operator::LessOrEqual, 0},
    {">", Operator::Greater, 0},     {">=", Operator::GreaterOrEqual, 0},
    {"in", Operator::In, 0},         {"not", Operator::NotIn, 0},
    {"+", Operator::Add, 1},         {"-", Operator::Subtract, 1},
    {"~", Operator::Concatenate, 2}, {"*", Operator::Multiply, 3},
    {"/", Operator::Divide, 3},      {"//", Operator::FloorDivide, 3},
    {"%", Operator::Remainder, 3},   {"**", Operator::Power, 4},
};

const Infix* infix_at(const TokenStream& tokens) {
  for (const Infix& infix : kInfixes) {
    if (tokens.at(infix.word)) return &infix;
  }
  return nullptr;
}

}  // namespace

Expression* ExpressionParser::make(ExpressionKind kind, std::vector<Node> operands, Value value) {
  const int line = operands.empty() ? tokens_.peek().line : operands.back()->line;
  return &nodes_.emplace_back(Expression{kind, line, std::move(value), std::move(operands), {}});
}

Value ExpressionParser::name() {
  return Value::string(tokens_.expect(TokenKind::Name, "a name").text);
}

Node ExpressionParser::expression() {
  const Descent descent(kMaxNesting);
  Node result = disjunction();
  while (tokens_.skip("if")) {
    const Node condition = disjunction();
    const Node alternative = tokens_.skip("else") ? expression() : constant({});
    result = make(ExpressionKind::Conditional, {condition, result, alternative});
  }
  return result;
}

Node ExpressionParser::expression_list(bool conditional) {
  std::vector<Node> items{conditional ? expression() : disjunction()};
  if (!tokens_.at(",")) return items[0];
  while (tokens_.skip(",") && !tokens_.at(")") && !tokens_.at(TokenKind::BlockEnd) &&
         !tokens_.at(TokenKind::PrintEnd)) {
    items.push_back(conditional ? expression() : disjunction());
  }
  return make(ExpressionKind::Tuple, std::move(items));
}

Node ExpressionParser::target() {
  const Descent descent(kMaxNesting);
  std::vector<Node> parts;
  do {
    if (tokens_.skip("(")) {
      parts.push_back(target());
      tokens_.expect(")");
      continue;
    }
    const Node variable = make(ExpressionKind::Variable, {}, name());
    parts.push_back(tokens_.skip(".") ? make(ExpressionKind::Attribute, {variable}, name())
                                      : variable);
  } while (tokens_.skip(","));
  return parts.size() == 1 ? parts[0] : make(ExpressionKind::Tuple, std::move(parts));
}

Node ExpressionParser::disjunction() {
  Node left = conjunction();
  while (tokens_.skip("or")) left = make(ExpressionKind::Or, {left, conjunction()});
  return left;
}

Node ExpressionParser::conjunction() {
  Node left = negation();
  while (tokens_.skip("and")) left = make(ExpressionKind::And, {left, negation()});
  return left;
}

Node ExpressionParser::negation() {
  if (!tokens_.skip("not")) return comparison();
  const Descent descent(kMaxNesting);
  return make(ExpressionKind::Not, {negation()});
}

Node ExpressionParser::comparison() {
  const Node first = binary(kComparisonPrecedence + 1);
  if (infix_at(tokens_) == nullptr) return first;
  Expression* chain = make(ExpressionKind::Comparison, {first});
  while (const Infix* infix = infix_at(tokens_)) {
    tokens_.next();
    if (infix->op == Operator::NotIn) tokens_.expect("in");
    chain->operators.push_back(infix->op);
    chain->operands.push_back(binary(kComparisonPrecedence + 1));
  }
  return chain;
}

Node ExpressionParser::binary(int min_precedence) {
  Node left = filters_and_tests(unary());
  for (const Infix* infix = infix_at(tokens_); infix && infix->precedence >= min_precedence;
       infix = infix_at(tokens_)) {
    tokens_.next();
    Expression* node = make(ExpressionKind::Binary, {left, binary(infix->precedence + 1)});
    node->operators = {infix->op};
    left = node;
  }
  return left;
}

Node ExpressionParser::unary() {
  if (!tokens_.at("-") && !tokens_.at("+")) return postfix(primary());
  const Descent descent(kMaxNesting);
  const bool plus = tokens_.next().text == "+";
  const Node negative = make(ExpressionKind::Negative, {unary()});
  return plus ? make(ExpressionKind::Negative, {negative}) : negative;
}

Node ExpressionParser::filters_and_tests(Node input) {
  while (tokens_.at("|") || tokens_.at("is")) {
    input = tokens_.next().text == "|" ? filter(input) : test(input);
  }
  return input;
}

Node ExpressionParser::filter(Node input) { return call(ExpressionKind::Filter, input, name()); }

Node ExpressionParser::test(Node input) {
  const bool negated = tokens_.skip("not");
  const Value test_name = name();
  // One argument may follow without brackets, as in "n is divisibleby 3".
  const bool bare_argument = tokens_.at(TokenKind::String) || tokens_.at(TokenKind::Number) ||
                             tokens_.at("[") || tokens_.at("{") ||
                             (tokens_.at(TokenKind::Name) && !tokens_.at("else") &&
                              !tokens_.at("or") && !tokens_.at("and"));
  const Node node = bare_argument
                        ? make(ExpressionKind::Test, {input, postfix(primary())}, test_name)
                        : call(ExpressionKind::Test, input, test_name);
  return negated ? make(ExpressionKind::Not, {node}) : node;
}

Node ExpressionParser::postfix(Node object) {
  while (true) {
    if (tokens_.skip(".")) {
      object = tokens_.at(TokenKind::Number) ? make(ExpressionKind::Item, {object, number()})
                                             : make(ExpressionKind::Attribute, {object}, name());
    } else if (tokens_.skip("[")) {
      object = subscript(object);
      tokens_.expect("]");
    } else if (tokens_.at("(")) {
      object = call(ExpressionKind::Call, object);
    } else {
      return object;
    }
  }
}

Node ExpressionParser::subscript(Node object) {
  const auto bound = [&] {
    return tokens_.at(":") || tokens_.at("]") ? constant(Value::none()) : expression();
  };
  const Node start = bound();
  if (!tokens_.skip(":")) return make(ExpressionKind::Item, {object, start});
  const Node stop = bound();
  const Node step = tokens_.skip(":") ? bound() : constant(Value::none());
  return make(ExpressionKind::Slice, {object, start, stop, step});
}

Node ExpressionParser::call(ExpressionKind kind, Node subject, Value callee_name) {
  Expression* node = make(kind, {subject}, std::move(callee_name));
  node->line = tokens_.peek().line;
  if (!tokens_.skip("(")) return node;
  while (has_element(node->operands.size() == 1, ")")) {
    if (tokens_.at("*") || tokens_.at("**")) {
      const Value stars = Value::string(tokens_.next().text);
      node->operands.push_back(make(ExpressionKind::Unpack, {expression()}, stars));
    } else if (tokens_.at("=", 1)) {
      const Value keyword = name();
      tokens_.next();
      node->operands.push_back(make(ExpressionKind::Keyword, {expression()}, keyword));
    } else {
      node->operands.push_back(expression());
    }
  }
  return node;
}

Node ExpressionParser::primary() {
  if (tokens_.at(TokenKind::Number)) return number();
  if (tokens_.at(TokenKind::String)) {
    Text text;
    while (tokens_.at(TokenKind::String)) text.append(tokens_.next().text);
    return constant(Value::string(std::move(text)));
  }
  if (tokens_.skip("true") || tokens_.skip("True")) return constant(Value::boolean(true));
  if (tokens_.skip("false") || tokens_.skip("False")) return constant(Value::boolean(false));
  if (tokens_.skip("none") || tokens_.skip("None")) return constant(Value::none());
  if (tokens_.at(TokenKind::Name)) return make(ExpressionKind::Variable, {}, name());
  if (tokens_.skip("[")) return collection(ExpressionKind::List, "]");
  if (tokens_.skip("{")) return collection(ExpressionKind::Dict, "}");
  if (!tokens_.skip("(")) tokens_.fail_expecting("an expression");
  const Node inside = tokens_.at(")") ? make(ExpressionKind::Tuple) : expression_list();
  tokens_.expect(")");
  return inside;
}

Node ExpressionParser::number() {
  const std::string_view digits = tokens_.next().text;
  std::int64_t whole = 0;
  if (digits.find_first_of(".eE") != kNowhere) {
    if (const auto real = parse_real(digits)) return constant(Value::real(*real));
  } else if (std::from_chars(digits.begin(), digits.end(), whole).ec == std::errc()) {
    return constant(Value::integer(whole));
  }
  fail(ErrorCode::LimitExceeded, "the number {} does not fit 64 bits", quote(digits));
}

Node ExpressionParser::collection(ExpressionKind kind, std::string_view closer) {
  Expression* node = make(kind);
  while (has_element(node->operands.empty(), closer)) {
    node->operands.push_back(expression());
    if (kind != ExpressionKind::Dict) continue;
    tokens_.expect(":");
    node->operands.push_back(expression());
  }
  return node;
}

bool ExpressionParser::has_element(bool first, std::string_view closer) {
  if ((first || tokens_.skip(",")) && !tokens_.at(closer)) return true;
  tokens_.expect(closer);
  return false;
}

}  // namespace calrt::jinja
