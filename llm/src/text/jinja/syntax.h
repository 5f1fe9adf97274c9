#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace calrt::jinja {

enum class ExpressionKind : std::uint8_t {
  Constant,     ///< `value`.
  Variable,     ///< Named `value`.
  List,         ///< Of the operands.
  Tuple,        ///< Of the operands.
  Dict,         ///< The operands are keys and values in turn.
  Attribute,    ///< The operand's attribute `value`.
  Item,         ///< Object, key.
  Slice,        ///< Object, start, stop, step.
  Call,         ///< Callee, arguments.
  Filter,       ///< Named `value`: input, arguments.
  Test,         ///< Named `value`: input, arguments.
  Keyword,      ///< The operand as the argument named `value`.
  Unpack,       ///< The operand as arguments, after the `value` "*" or "**".
  Not,          ///< One operand.
  Negative,     ///< One operand.
  And,          ///< Two operands.
  Or,           ///< Two operands.
  Binary,       ///< Two operands with an operator between.
  Comparison,   ///< Operands with an operator between each two, as in a < b < c.
  Conditional,  ///< Condition, result, alternative.
  Body,         ///< What the body of the enclosing Set or Print statement printed.
};

struct Expression {
  ExpressionKind kind;
  int line;
  Value value;
  std::vector<const Expression*> operands;
  std::vector<Operator> operators;
};

enum class StatementKind : std::uint8_t {
  Print,  ///< `expression`, which in a filter or generation block is made from `body`.
  If,     ///< `body` if `expression`, else `otherwise`.
  For,    ///< `body` for each `target` in `expression` that meets `condition`, else `otherwise`.
  Set,    ///< `target` = `expression`, which in a set block is made from `body`.
  Macro,  ///< `target` is its name, `expression` a List of Keyword parameters with their defaults.
  Break,
  Continue,
};

struct Statement;
using Block = std::vector<Statement*>;

struct Statement {
  StatementKind kind;
  int line;
  const Expression* expression = nullptr;
  /// A Variable, a Tuple of targets, or an Attribute of a namespace.
  const Expression* target = nullptr;
  const Expression* condition = nullptr;
  /// Whether a loop's body asks about later items, so that `condition` must be settled for all.
  bool looks_ahead = false;
  Block body;
  Block otherwise;

  /// An If's "elif", or null. Chains are followed in a loop, so that their length is no depth.
  const Statement* next_branch() const {
    return otherwise.size() == 1 && otherwise[0]->kind == StatementKind::If ? otherwise[0]
                                                                            : nullptr;
  }
};

/// A parsed template. Nodes lie side by side, so that no depth of tree is a depth of destructors.
struct SyntaxTree {
  std::string name;
  std::deque<Expression> expressions;
  std::deque<Statement> statements;
  Block body;
};

}  // namespace calrt::jinja
