#include "support/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/printing.h"

namespace calrt::jinja {

Text Evaluator::run(const SyntaxTree& tree, Dict variables) {
  const auto scope = open_scope(nullptr);
  scope->variables = std::move(variables);
  execute(tree.body, *scope, output_);
  return std::move(output_);
}

std::shared_ptr<Scope> Evaluator::open_scope(const Scope* parent) {
  spend_steps(2);
  auto scope = make_metered(Scope());
  scope->parent = parent;
  return scope;
}

Evaluator::Flow Evaluator::execute(const Block& block, Scope& scope, Text& out) {
  const Descent descent(kMaxEvaluationDepth);
  for (const Statement* node : block) {
    line_ = node->line;
    spend_steps();
    if (watch_.look && output_.size() > next_look_) {
      next_look_ = 2 * output_.size();
      watch_.look(output_.to_marked_text());
    }
    if (const Flow flow = execute(*node, scope, out); flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Evaluator::Flow Evaluator::execute(const Statement& node, Scope& scope, Text& out) {
  switch (node.kind) {
    case StatementKind::If:
      return execute_if(node, scope, out);
    case StatementKind::For:
      return execute_for(node, scope, out);
    case StatementKind::Break:
      return Flow::Break;
    case StatementKind::Continue:
      return Flow::Continue;
    case StatementKind::Print:
      print(out, evaluate(node, scope));
      break;
    case StatementKind::Set:
      assign(*node.target, evaluate(node, scope), scope);
      break;
    case StatementKind::Macro:
      assign(*node.target, Value::macro(make_metered(Closure{&node, scope.weak_from_this()})),
             scope);
      break;
  }
  return Flow::Next;
}

Evaluator::Flow Evaluator::execute_if(const Statement& node, Scope& scope, Text& out) {
  const Statement* branch = &node;
  while (!evaluate(*branch->expression, scope).is_true()) {
    if (branch->next_branch() == nullptr) return execute(branch->otherwise, scope, out);
    branch = branch->next_branch();
  }
  return execute(branch->body, scope, out);
}

Evaluator::Flow Evaluator::execute_for(const Statement& node, Scope& scope, Text& out) {
  Value items = iterate(evaluate(*node.expression, scope));
  if (node.looks_ahead) items = admitted_items(node, items, scope);
  std::size_t passes = 0;
  bool completed_a_pass = false;
  Value previous;
  for (const Value& item : items.items()) {
    if (!node.looks_ahead && !admits(node, item, scope)) continue;
    const auto pass = open_scope(&scope);
    assign(*node.target, item, *pass);
    pass->variables.set(loop_name_,
                        Value::sequence(Kind::Loop, {items, Value::count(passes++), previous}));
    const Flow flow = execute(node.body, *pass, out);
    if (flow == Flow::Break) break;
    completed_a_pass = completed_a_pass || flow == Flow::Next;
    previous = item;
  }
  // As in Jinja2, "else" also runs if every pass was cut short.
  return completed_a_pass ? Flow::Next : execute(node.otherwise, *open_scope(&scope), out);
}

bool Evaluator::admits(const Statement& loop, const Value& item, const Scope& scope) {
  if (loop.condition == nullptr) return true;
  const auto trial = open_scope(&scope);
  assign(*loop.target, item, *trial);
  return evaluate(*loop.condition, *trial).is_true();
}

Value Evaluator::admitted_items(const Statement& loop, const Value& items, const Scope& scope) {
  Values admitted;
  for (const Value& item : items.items()) {
    if (admits(loop, item, scope)) admitted.push_back(item);
  }
  return Value::list(std::move(admitted));
}

void Evaluator::assign(const Expression& target, const Value& value, Scope& scope) {
  if (target.kind == ExpressionKind::Variable) return scope.variables.set(target.value, value);
  if (target.kind == ExpressionKind::Attribute) {
    return operand(target, 0, scope).attributes().set(target.value, value);
  }
  const Value parts = iterate(value);
  if (parts.items().size() != target.operands.size()) {
    fail(ErrorCode::BadInput, "expected {} values to unpack, not {}", target.operands.size(),
         parts.items().size());
  }
  for (std::size_t index = 0; index < target.operands.size(); ++index) {
    assign(*target.operands[index], parts.items()[index], scope);
  }
}

Value Evaluator::evaluate(const Statement& node, const Scope& scope) {
  // Body is the first operand to be evaluated, so no other block can come between.
  printed_ = node.body.empty() ? Value() : capture(node.body, *open_scope(&scope));
  return evaluate(*node.expression, scope);
}

Value Evaluator::capture(const Block& block, Scope& scope) {
  Text text;
  execute(block, scope, text);
  return Value::string(std::move(text));
}

Value Evaluator::call_macro(const Closure& macro, const Arguments& arguments) {
  const auto home = macro.scope.lock();
  if (!home) fail(ErrorCode::Unsupported, "a macro cannot be called once its block has ended");
  const auto& parameters = macro.definition->expression->operands;
  MeteredVector<std::string_view> names;
  for (const Expression* parameter : parameters) names.push_back(parameter->value.view());
  Values values(names.size());
  arguments.bind_into(values, names);

  const auto scope = open_scope(home.get());
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Expression& parameter = *parameters[index];
    if (index >= arguments.positional.size() && !arguments.keywords.find(parameter.value)) {
      values[index] = operand(parameter, 0, *scope);
    }
    scope->variables.set(parameter.value, values[index]);
  }
  return capture(macro.definition->body, *scope);
}

}  // namespace calrt::jinja
