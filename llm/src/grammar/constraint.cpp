#include "calrt/llm/constraint.h"

#include <algorithm>

#include "grammar/compiler.h"
#include "grammar/constraint_node.h"
#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt {
namespace {

constexpr std::size_t kMaxConstraintDepth = 32;
/// So that parts without text are bounded too.
constexpr std::size_t kBytesPerPart = 8;

}  // namespace

Constraint::Constraint(Node node) {
  node.bytes = node.text.size();
  for (const Constraint& part : node.parts) {
    node.bytes += kBytesPerPart + part.node().bytes;
    node.depth = std::max(node.depth, part.node().depth + 1);
  }
  const std::string_view name =
      node.parts.empty() ? std::string_view(node.options.source) : "the constraint";
  if (node.bytes > kMaxConstraintBytes) {
    fail(ErrorCode::LimitExceeded, "{} has {} bytes; the limit is {}", name, node.bytes,
         format_bytes(kMaxConstraintBytes));
  }
  if (node.depth > kMaxConstraintDepth) {
    fail(ErrorCode::LimitExceeded, "the constraint's parts nest more than {} deep",
         kMaxConstraintDepth);
  }
  node_ = std::make_shared<const Node>(std::move(node));
}

bool Constraint::is_available() { return has_xgrammar(); }

Constraint Constraint::json_schema(std::string schema, SchemaOptions options) {
  return Constraint(
      Node{.kind = Node::Kind::Schema, .text = std::move(schema), .options = std::move(options)});
}

Constraint Constraint::Node::gemma_schema(std::string schema, SchemaOptions options) {
  return Constraint(
      Node{.kind = Kind::GemmaSchema, .text = std::move(schema), .options = std::move(options)});
}

Constraint Constraint::any_json() { return json_schema("true"); }

Constraint Constraint::regex(std::string pattern) {
  return Constraint(Node{.kind = Node::Kind::Regex,
                         .text = std::move(pattern),
                         .options = {.source = "the regular expression"}});
}

Constraint Constraint::grammar(std::string ebnf, std::string source) {
  return Constraint(Node{.kind = Node::Kind::Grammar,
                         .text = std::move(ebnf),
                         .options = {.source = std::move(source)}});
}

Constraint Constraint::literal(std::string text) {
  return Constraint(Node{.text = std::move(text), .options = {.source = "a literal"}});
}

Constraint Constraint::sequence(std::vector<Constraint> parts) {
  if (parts.empty()) return literal("");
  return Constraint(Node{.kind = Node::Kind::Sequence, .parts = std::move(parts)});
}

Constraint Constraint::one_of(std::vector<Constraint> choices) {
  if (choices.empty()) fail(ErrorCode::InvalidArgument, "one_of() needs at least one choice");
  return Constraint(Node{.kind = Node::Kind::OneOf, .parts = std::move(choices)});
}

Constraint Constraint::repeat(Constraint part, std::uint32_t min,
                              std::optional<std::uint32_t> max) {
  if (min > max.value_or(min)) {
    fail(ErrorCode::InvalidArgument, "repeat() has a min of {}, above its max of {}", min, *max);
  }
  return Constraint(
      Node{.kind = Node::Kind::Repeat, .parts = {std::move(part)}, .min = min, .max = max});
}

Constraint Constraint::free_text(std::vector<std::string> excluded) {
  Node node{.kind = Node::Kind::FreeText};
  for (std::string& text : excluded) {
    if (text.empty()) fail(ErrorCode::InvalidArgument, "free text cannot exclude an empty text");
    node.parts.push_back(literal(std::move(text)));
  }
  return Constraint(std::move(node));
}

Constraint Constraint::triggered(std::string trigger, Constraint then, bool repeats) {
  if (trigger.empty()) fail(ErrorCode::InvalidArgument, "a trigger cannot be empty");
  return Constraint(Node{.kind = Node::Kind::Triggered,
                         .parts = {literal(std::move(trigger)), std::move(then)},
                         .max = repeats ? std::nullopt : std::optional(1U)});
}

std::vector<std::string> Constraint::check() const { return compile(*this)->warnings; }

bool matches_whole(const std::shared_ptr<const ByteGrammar>& grammar, std::string_view text) {
  const WorkMeter meter(kMatchingLimits);
  ByteMatcher matcher(grammar);
  return matcher.push(text) && matcher.is_complete();
}

bool Constraint::matches(std::string_view text) const {
  const auto compiled = compile(*this);
  return find_invalid_utf8(text) == std::string_view::npos &&
         matches_whole(compiled->grammar, text);
}

}  // namespace calrt
