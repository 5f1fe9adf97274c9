#include "text/jinja/template.h"

#include <algorithm>

#include "files/input_file.h"
#include "support/fail.h"
#include "text/jinja/characters.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/parser.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::jinja {
namespace {

[[noreturn]] void fail_at_line(const SyntaxTree& tree, int line, const Error& error) {
  fail(error.code(), "{}, line {}: {}", printable(tree.name), line, error.what());
}

}  // namespace

Template::Template(std::string_view source, std::string name) {
  if (source.size() > kMaxSourceBytes) {
    fail(ErrorCode::LimitExceeded, "{}: the template is longer than {}", printable(name),
         format_bytes(kMaxSourceBytes));
  }
  const auto tree = std::make_shared<SyntaxTree>();
  tree->name = std::move(name);
  const std::string text = decode_text(source);
  int line = 1;
  try {
    if (const std::size_t offset = find_invalid_utf8(text); offset != kNowhere) {
      line += static_cast<int>(std::count(text.data(), text.data() + offset, '\n'));
      fail(ErrorCode::BadInput, "the text is not UTF-8; save it as UTF-8");
    }
    start_budget();
    parse_tree(text, *tree, line);
  } catch (const Error& error) {
    fail_at_line(*tree, line, error);
  }
  tree_ = tree;
}

MarkedText Template::render(const std::function<Dict()>& make_variables, std::int64_t max_steps,
                            const OutputWatch& watch) const {
  start_budget(max_steps);
  Dict variables = make_variables();
  int line = 1;
  try {
    return Evaluator(line, watch).run(*tree_, std::move(variables)).to_marked_text();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::ContextFull) throw;
    fail_at_line(*tree_, line, error);
  }
}

bool Template::mentions(std::string_view variable) const {
  return std::any_of(
      tree_->expressions.begin(), tree_->expressions.end(), [&](const Expression& node) {
        return node.kind == ExpressionKind::Variable && node.value.view() == variable;
      });
}

}  // namespace calrt::jinja
