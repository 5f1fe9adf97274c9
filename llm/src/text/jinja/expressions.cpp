#include <utility>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/printing.h"

namespace calrt::jinja {
namespace {

Value look_up(const Value& name, const Scope* scope) {
  for (; scope != nullptr; scope = scope->parent) {
    if (const Value* value = scope->variables.find(name)) return *value;
  }
  return has_function(name.view()) ? Value::function(name) : Value::undefined(name);
}

void add_argument(Arguments& arguments, const Expression& source, const Value& value) {
  if (source.kind == ExpressionKind::Keyword) return arguments.keywords.set(source.value, value);
  if (source.kind != ExpressionKind::Unpack) return arguments.positional.push_back(value);
  if (source.value.view() == "**") {
    for (const auto& [name, item] : value.entries()) arguments.keywords.set(name, item);
    return;
  }
  const Value items = iterate(value);
  spend_steps(items.items().size());
  for (const Value& item : items.items()) arguments.positional.push_back(item);
}

}  // namespace

Value Evaluator::evaluate(const Expression& node, const Scope& scope) {
  line_ = node.line;
  const Descent descent(kMaxEvaluationDepth);
  spend_steps();
  switch (node.kind) {
    case ExpressionKind::Constant:
      return node.value;
    case ExpressionKind::Variable:
      return look_up(node.value, &scope);
    case ExpressionKind::Body:
      return stringify(std::exchange(printed_, {}));
    case ExpressionKind::List:
    case ExpressionKind::Tuple:
    case ExpressionKind::Dict:
      return evaluate_collection(node, scope);
    case ExpressionKind::Not:
    case ExpressionKind::And:
    case ExpressionKind::Or:
    case ExpressionKind::Conditional:
      return evaluate_logic(node, scope);
    case ExpressionKind::Comparison:
      return evaluate_comparison(node, scope);
    case ExpressionKind::Call:
      return evaluate_call(node, scope);
    case ExpressionKind::Filter:
    case ExpressionKind::Test:
      return evaluate_filter_or_test(node, scope);
    default:
      return evaluate_operation(node, scope);
  }
}

Value Evaluator::operand(const Expression& node, std::size_t index, const Scope& scope) {
  Value value = evaluate(*node.operands[index], scope);
  line_ = node.line;
  return value;
}

Value Evaluator::evaluate_collection(const Expression& node, const Scope& scope) {
  Values items;
  for (std::size_t index = 0; index < node.operands.size(); ++index) {
    items.push_back(operand(node, index, scope));
  }
  if (node.kind == ExpressionKind::List) return Value::list(std::move(items));
  if (node.kind == ExpressionKind::Tuple) return Value::sequence(Kind::Tuple, std::move(items));
  Dict dict;
  for (std::size_t key = 0; key < items.size(); key += 2) dict.set(items[key], items[key + 1]);
  return Value::dict(std::move(dict));
}

Value Evaluator::evaluate_operation(const Expression& node, const Scope& scope) {
  Value first = operand(node, 0, scope);
  if (node.kind == ExpressionKind::Keyword || node.kind == ExpressionKind::Unpack) return first;
  if (node.kind == ExpressionKind::Attribute) return get_attribute(first, node.value);
  if (node.kind == ExpressionKind::Negative) return negate(first);
  const Value second = operand(node, 1, scope);
  if (node.kind == ExpressionKind::Item) return get_item(first, second);
  if (node.kind == ExpressionKind::Binary) return operate(node.operators[0], first, second);
  const Value stop = operand(node, 2, scope);
  return get_slice(first, second, stop, operand(node, 3, scope));
}

Value Evaluator::evaluate_logic(const Expression& node, const Scope& scope) {
  Value first = operand(node, 0, scope);
  const bool truth = first.is_true();
  if (node.kind == ExpressionKind::Not) return Value::boolean(!truth);
  if (node.kind == ExpressionKind::Conditional) return operand(node, truth ? 1 : 2, scope);
  if (truth == (node.kind == ExpressionKind::Or)) return first;
  return operand(node, 1, scope);
}

Value Evaluator::evaluate_comparison(const Expression& node, const Scope& scope) {
  Value left = operand(node, 0, scope);
  for (std::size_t index = 0; index < node.operators.size(); ++index) {
    Value right = operand(node, index + 1, scope);
    if (!operate(node.operators[index], left, right).is_true()) return Value::boolean(false);
    left = std::move(right);
  }
  return Value::boolean(true);
}

Value Evaluator::evaluate_call(const Expression& node, const Scope& scope) {
  const Expression& source = *node.operands[0];
  Value callee;
  if (source.kind == ExpressionKind::Attribute) {
    const Value object = operand(source, 0, scope);
    callee = get_attribute(object, source.value);
    // Python has methods that we lack; call_method() names the one.
    if (callee.is(Kind::Undefined)) callee = Value::sequence(Kind::Method, {object, source.value});
  } else {
    callee = operand(node, 0, scope);
  }
  const Arguments arguments = evaluate_arguments(node, scope);
  if (callee.is(Kind::Method)) {
    return call_method(callee.items()[1].view(), callee.items()[0], arguments);
  }
  if (!callee.is(Kind::Function)) return call_macro(callee.closure(), arguments);
  Value result = call_function(callee.view(), arguments);
  if (callee.view() != "namespace") return result;
  return Value::name_space(namespaces_.emplace_back(result.entries()));
}

Value Evaluator::evaluate_filter_or_test(const Expression& node, const Scope& scope) {
  const Value input = operand(node, 0, scope);
  const Arguments arguments = evaluate_arguments(node, scope);
  if (node.kind == ExpressionKind::Filter) return apply_filter(node.value.view(), input, arguments);
  return Value::boolean(apply_test(node.value.view(), input, arguments));
}

Arguments Evaluator::evaluate_arguments(const Expression& node, const Scope& scope) {
  Arguments arguments;
  for (std::size_t index = 1; index < node.operands.size(); ++index) {
    add_argument(arguments, *node.operands[index], operand(node, index, scope));
  }
  return arguments;
}

}  // namespace calrt::jinja
