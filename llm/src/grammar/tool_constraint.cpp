#include "calrt/llm/tool_constraint.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "grammar/constraint_node.h"
#include "json/json.h"
#include "support/fail.h"
#include "text/reply/reply_syntax.h"
#include "text/text.h"

namespace calrt {
namespace {

bool is_strict_function(const JsonField& function) {
  const auto strict = function.find("strict");
  return strict && strict->as_bool();
}

Constraint joined_literal(std::string_view first, std::string_view second = {}) {
  return Constraint::literal(fmt::format("{}{}", first, second));
}

/// Arguments are an object, whether or not their schema says so.
std::string arguments_schema(const JsonField& function) {
  const auto parameters = function.find("parameters");
  if (!parameters || parameters->members().empty()) {
    return R"({"type": "object", "properties": {}, "additionalProperties": false})";
  }
  Json schema = parameters->value();
  if (schema.emplace("type", "object").first.value() != "object") {
    parameters->fail(R"(its type must be "object")");
  }
  return dump_json(schema);
}

/// A call from its name to the end of its arguments.
Constraint named_arguments(const JsonField& function, const CallSyntax& syntax) {
  const JsonField field = function.at("name");
  const std::string& name = field.as_string();
  if (!is_bare_name(name, syntax.arguments))
    field.fail("a call cannot spell this; use letters, digits, _ and -");
  const SchemaOptions options{.strict = is_strict_function(function),
                              .tagged_parameters = syntax.arguments == ArgumentStyle::Tagged,
                              .source = "the parameters of " + quote(name)};
  const std::string schema = arguments_schema(function);
  return Constraint::sequence({joined_literal(name, syntax.after_name),
                               syntax.arguments == ArgumentStyle::Gemma
                                   ? Constraint::Node::gemma_schema(schema, options)
                                   : Constraint::json_schema(schema, options)});
}

Constraint calls_of(const std::vector<JsonField>& functions, const CallSyntax& syntax,
                    bool allows_several) {
  std::vector<Constraint> choices;
  choices.reserve(functions.size());
  for (const JsonField& function : functions) choices.push_back(named_arguments(function, syntax));
  const Constraint call = Constraint::one_of(std::move(choices));
  const Constraint open = joined_literal(syntax.open);
  std::vector<Constraint> parts{syntax.close.empty() ? Constraint::repeat(open, 0, 1) : open,
                                joined_literal(syntax.before_name), call};
  if (allows_several && !syntax.to_next_name.empty()) {
    parts.push_back(Constraint::repeat(
        Constraint::sequence({joined_literal(syntax.to_next_name), call}), 0, std::nullopt));
  }
  parts.push_back(joined_literal(syntax.after_arguments, syntax.close));
  return Constraint::sequence(std::move(parts));
}

/// Any words, and then `calls` or nothing. The reader finds no call in the words.
Constraint words_before(const Constraint& calls, const CallSyntax& syntax) {
  std::vector<std::string> openings{std::string(CallSyntax().open)};
  if (syntax.open != openings.front()) openings.emplace_back(syntax.open);
  Constraint words = Constraint::free_text(std::move(openings));
  if (syntax.close.empty()) {
    // Here JSON that begins the answer would be read as a call.
    words = Constraint::repeat(
        Constraint::sequence({Constraint::regex(R"([^ \t\n\r\f\v<\[{])"), words}), 0, 1);
  }
  return Constraint::sequence({words, Constraint::repeat(calls, 0, 1)});
}

}  // namespace

std::optional<Constraint> constraint_for_tools(const ReplyOptions& reply, const ToolChoice& choice,
                                               std::optional<Constraint> answer) {
  const bool is_named = !choice.name.empty();
  const bool must_call = choice.required || is_named;
  const bool reads_calls = reply.syntax != nullptr && !reply.tools.empty();
  const JsonDocument tools = JsonDocument::parse(reads_calls ? reply.tools : "[]", "tools");
  std::vector<JsonField> functions;
  for (const JsonField& tool : tools.root().elements()) {
    // A template may take a tool as mere text, which asks for nothing.
    if (!tool.is_object()) continue;
    const JsonField function = tool.find("function").value_or(tool);
    if (!is_named || function.at("name").as_string() == choice.name) functions.push_back(function);
  }
  if (functions.empty() && must_call) {
    fail(ErrorCode::InvalidArgument,
         "a call is required, but no tool{} is offered; add it to the tools",
         is_named ? " named " + quote(choice.name) : "");
  }
  if (functions.empty()) return answer;
  if (!must_call && !answer && std::ranges::none_of(functions, is_strict_function)) return {};

  const CallSyntax& syntax = reply.syntax->call;
  Constraint calls = calls_of(functions, syntax, reply.parallel_tool_calls && !is_named);
  if (must_call) return calls;
  return answer ? Constraint::one_of({*answer, calls}) : words_before(calls, syntax);
}

}  // namespace calrt
