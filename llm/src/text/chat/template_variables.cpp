#include "text/chat/template_variables.h"

#include <algorithm>
#include <array>
#include <limits>

#include <nlohmann/json.hpp>

#include "json/json.h"
#include "json/json_parser.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

using jinja::Dict;
using jinja::Value;
using jinja::Values;

Value callers_text(std::string_view text) {
  return Value::string(jinja::Text(text, true)).marked();
}

bool fits_int64(const Json& json) {
  return json.is_number_unsigned()
             ? json.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max()
             : json.is_number_integer();
}

Value callers_json(const Json& json) {
  if (json.is_string()) return callers_text(json.get_ref<const std::string&>());
  if (json.is_array()) {
    Values items;
    for (const Json& item : json) items.push_back(callers_json(item));
    return Value::list(std::move(items)).marked();
  }
  if (json.is_object()) {
    Dict dict;
    for (const auto& [key, member] : json.get_ref<const Json::object_t&>()) {
      dict.set(callers_text(key), callers_json(member));
    }
    return Value::dict(std::move(dict)).marked();
  }
  if (json.is_boolean()) return Value::boolean(json.get<bool>()).marked();
  if (fits_int64(json)) return Value::integer(json.get<std::int64_t>()).marked();
  if (json.is_number_unsigned()) return Value::long_integer(json.dump()).marked();
  if (json.is_binary()) {
    const Json::binary_t& digits = json.get_binary();
    return Value::long_integer(std::string(digits.begin(), digits.end())).marked();
  }
  return (json.is_number() ? Value::real(json.get<double>()) : Value::none()).marked();
}

/// A model may have written anything as a call's arguments; what is not JSON stays text.
Value call_arguments(std::string_view text, MessageStyle style) {
  // Clients send these for a call with no arguments.
  if (trim(text).empty() || trim(text) == "null") text = "{}";
  if (!style.parses_arguments) return callers_text(text);
  Json arguments;
  try {
    arguments = parse_keeping_long_integers(text, "arguments");
  } catch (const Error&) {
    return callers_text(text);
  }
  return callers_json(arguments);
}

void set_unless_empty(Dict& dict, std::string_view key, std::string_view text) {
  if (!text.empty()) dict.set(key, callers_text(text));
}

Value tool_call_value(const ToolCall& call, MessageStyle style) {
  Dict function;
  function.set("name", callers_text(call.name));
  function.set("arguments", call_arguments(call.arguments, style));
  Dict dict;
  set_unless_empty(dict, "id", call.id);
  dict.set("type", Value::string("function"));
  dict.set("function", Value::dict(std::move(function)));
  return Value::dict(std::move(dict));
}

/// Some templates build a control token from the role. A standard role is a choice among the
/// template's own words, and so is not the caller's text.
Value role_value(std::string_view role) {
  constexpr std::array<std::string_view, 4> kStandard{"system", "user", "assistant", "tool"};
  return std::ranges::count(kStandard, role) > 0 ? Value::string(role) : callers_text(role);
}

Value message_value(const ChatMessage& message, MessageStyle style) {
  Dict dict;
  dict.set("role",
           style.marks_standard_roles ? callers_text(message.role) : role_value(message.role));
  dict.set("content", callers_text(message.content));
  Values calls;
  for (const ToolCall& call : message.tool_calls) calls.push_back(tool_call_value(call, style));
  if (!calls.empty()) dict.set("tool_calls", Value::list(std::move(calls)));
  set_unless_empty(dict, "tool_call_id", message.tool_call_id);
  set_unless_empty(dict, "name", message.name);
  set_unless_empty(dict, "reasoning_content", message.reasoning_content);
  return Value::dict(std::move(dict));
}

Value tools_value(const ChatOptions& options) {
  if (!offers_tools(options)) return Value::none();
  const auto document = JsonDocument::parse(options.tools, "tools");
  if (!document.root().is_array()) document.root().fail("expected a list of tool definitions");
  return callers_json(document.root().value());
}

void add_extra_variables(Dict& variables, std::string_view json) {
  if (trim(json).empty()) return;
  const auto document = JsonDocument::parse(json, "template variables");
  for (const auto& [name, field] : document.root().members()) {
    if (name == "messages" || name == "tools" || name == "add_generation_prompt") {
      field.fail("this has an option of its own and cannot be set as a variable");
    }
    variables.set(name, callers_json(field.value()));
  }
}

}  // namespace

bool offers_tools(const ChatOptions& options) {
  const std::string_view json = trim(options.tools);
  const bool empty_list = json.starts_with('[') && trim(json.substr(1)) == "]";
  return !json.empty() && !empty_list;
}

Dict template_variables(std::span<const ChatMessage> messages, const ChatOptions& options,
                        const ChatTemplate::SpecialTokens& special_tokens, MessageStyle style) {
  Dict variables;
  for (const auto& [name, spelling] : special_tokens) variables.set(name, Value::string(spelling));
  Values turns;
  for (const ChatMessage& message : messages) {
    turns.push_back(message_value(message, style));
  }
  variables.set("messages", Value::list(std::move(turns)));
  variables.set("tools", tools_value(options));
  variables.set("documents", Value::none());
  variables.set("add_generation_prompt",
                Value::boolean(options.add_generation_prompt && !options.continue_final_message));
  add_extra_variables(variables, options.variables);
  return variables;
}

}  // namespace calrt
