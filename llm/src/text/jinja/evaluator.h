#pragma once

#include <list>
#include <memory>

#include "text/jinja/arguments.h"
#include "text/jinja/syntax.h"
#include "text/jinja/template.h"

namespace calrt::jinja {

/// The variables of the template, of one pass of a loop, of a macro's call or of a set block. Only
/// the running block owns it, so it ends before its parent.
struct Scope : std::enable_shared_from_this<Scope> {
  const Scope* parent = nullptr;
  Dict variables;
};

/// A macro and the scope that defined it.
struct Closure {
  const Statement* definition;
  std::weak_ptr<const Scope> scope;
};

/// One rendering. Statements are in statements.cpp, expressions in expressions.cpp.
class Evaluator {
 public:
  /// `line` follows the work, so that it locates an Error.
  Evaluator(int& line, const OutputWatch& watch)
      : line_(line), watch_(watch), next_look_(watch.from_bytes) {}

  Text run(const SyntaxTree& tree, Dict variables);

 private:
  enum class Flow { Next, Break, Continue };

  static std::shared_ptr<Scope> open_scope(const Scope* parent);

  Flow execute(const Block& block, Scope& scope, Text& out);
  Flow execute(const Statement& node, Scope& scope, Text& out);
  Flow execute_if(const Statement& node, Scope& scope, Text& out);
  Flow execute_for(const Statement& node, Scope& scope, Text& out);
  bool admits(const Statement& loop, const Value& item, const Scope& scope);
  Value admitted_items(const Statement& loop, const Value& items, const Scope& scope);
  void assign(const Expression& target, const Value& value, Scope& scope);
  /// The statement's expression, with its body's output where the expression asks for that.
  Value evaluate(const Statement& node, const Scope& scope);
  Value capture(const Block& block, Scope& scope);
  Value call_macro(const Closure& macro, const Arguments& arguments);

  Value evaluate(const Expression& node, const Scope& scope);
  /// Evaluates an operand, and then returns to the line of `node`.
  Value operand(const Expression& node, std::size_t index, const Scope& scope);
  Value evaluate_collection(const Expression& node, const Scope& scope);
  Value evaluate_operation(const Expression& node, const Scope& scope);
  Value evaluate_logic(const Expression& node, const Scope& scope);
  Value evaluate_comparison(const Expression& node, const Scope& scope);
  Value evaluate_call(const Expression& node, const Scope& scope);
  Value evaluate_filter_or_test(const Expression& node, const Scope& scope);
  Arguments evaluate_arguments(const Expression& node, const Scope& scope);

  int& line_;
  const OutputWatch& watch_;
  std::size_t next_look_;
  Text output_;
  Value printed_;  ///< What ExpressionKind::Body stands for.
  /// The only values that change, and so the only ones that could form a cycle.
  std::list<Dict, Metered<Dict>> namespaces_;
  const Value loop_name_ = Value::string("loop");
};

}  // namespace calrt::jinja
