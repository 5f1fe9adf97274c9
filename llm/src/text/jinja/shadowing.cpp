#include "text/jinja/shadowing.h"

#include <set>
#include <string_view>

namespace calrt::jinja {
namespace {

/// The names of one scope.
class ScopeNames {
 public:
  ScopeNames(SyntaxTree& tree, const ScopeNames* outer) : tree_(tree), outer_(outer) {}

  void analyze(Block& block) {
    walk(block, false);
    if (!inner_.empty()) block.insert(block.begin(), resets_.begin(), resets_.end());
    for (Statement* node : inner_) {
      ScopeNames body(tree_, this);
      if (node->kind == StatementKind::For) body.read(node->target);
      if (node->kind == StatementKind::Macro) body.take_parameters(*node->expression);
      body.analyze(node->body);
      ScopeNames(tree_, this).analyze(node->otherwise);
    }
  }

 private:
  bool knows(std::string_view name) const {
    return names_.contains(name) || (outer_ != nullptr && outer_->knows(name));
  }

  void take_parameters(const Expression& parameters) {
    for (const Expression* parameter : parameters.operands) names_.insert(parameter->value.view());
    read(&parameters);
  }

  // Without recursion, since a chain such as a + b + c is as deep as it is long.
  void read(const Expression* root) {
    for (std::vector<const Expression*> pending{root}; !pending.empty();) {
      const Expression& node = *pending.back();
      pending.pop_back();
      if (node.kind == ExpressionKind::Variable) names_.insert(node.value.view());
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
  }

  void write(const Expression& target, bool conditional) {
    if (target.kind == ExpressionKind::Tuple) {
      for (const Expression* part : target.operands) write(*part, conditional);
    } else if (target.kind == ExpressionKind::Variable && !conditional &&
               !knows(target.value.view())) {
      const Expression& undefined = tree_.expressions.emplace_back(
          Expression{ExpressionKind::Constant, target.line, Value::undefined(target.value)});
      resets_.push_back(&tree_.statements.emplace_back(
          Statement{StatementKind::Set, target.line, &undefined, &target}));
    }
    read(&target);
  }

  void walk(const Block& block, bool conditional) {
    for (Statement* node : block) {
      if (node->kind == StatementKind::If) {
        walk_branches(node);
        continue;
      }
      const bool is_macro = node->kind == StatementKind::Macro;
      if (node->expression != nullptr && !is_macro) read(node->expression);
      if (is_macro || node->kind == StatementKind::Set) write(*node->target, conditional);
      if (!node->body.empty() || !node->otherwise.empty()) inner_.push_back(node);
    }
  }

  void walk_branches(const Statement* branch) {
    for (; branch != nullptr; branch = branch->next_branch()) {
      read(branch->expression);
      walk(branch->body, true);
      if (branch->next_branch() == nullptr) walk(branch->otherwise, true);
    }
  }

  SyntaxTree& tree_;
  const ScopeNames* outer_;
  std::set<std::string_view> names_;
  Block resets_;
  Block inner_;  ///< The statements that open scopes of their own.
};

}  // namespace

void shadow_callers_variables(SyntaxTree& tree) { ScopeNames(tree, nullptr).analyze(tree.body); }

}  // namespace calrt::jinja
