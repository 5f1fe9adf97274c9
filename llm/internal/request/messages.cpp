#include "request/messages.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "text/text.h"

namespace calrt {
namespace {

std::string optional_text(const JsonField& object, std::string_view key) {
  const auto field = object.find(key);
  return field ? field->as_string() : "";
}

std::string read_role(const JsonField& field) {
  const std::string& role = field.as_string();
  for (const std::string_view known : {"system", "developer", "user", "assistant", "tool"}) {
    if (role == known) return role;
  }
  field.fail("expected system, developer, user, assistant or tool, found " + quote(role));
}

/// The `function` of a tool or of a call.
JsonField function_of(const JsonField& tool, Nesting nesting) {
  if (const auto type = tool.find("type"); type && type->as_string() != "function") {
    type->fail(quote(type->as_string()) + " is not supported; the only type is \"function\"",
               ErrorCode::Unsupported);
  }
  const JsonField function = details_of(tool, "function", nesting);
  if (function.at("name").as_string().empty()) function.fail("the name is empty");
  return function;
}

ToolCall read_earlier_call(const JsonField& call) {
  const JsonField function = function_of(call, Nesting::ByType);
  ToolCall earlier{.id = optional_text(call, "id"), .name = function.at("name").as_string()};
  if (const auto arguments = function.find("arguments")) {
    earlier.arguments =
        arguments->is_string() ? arguments->as_string() : dump_json(arguments->value());
  }
  return earlier;
}

ChatMessage read_message(const JsonField& field) {
  for (const std::string_view key : {"audio", "function_call"}) {
    if (const auto member = field.find(key)) {
      member->fail("this is not supported; use content and tool_calls", ErrorCode::Unsupported);
    }
  }
  ChatMessage message{.role = read_role(field.at("role")),
                      .tool_call_id = optional_text(field, "tool_call_id"),
                      .name = optional_text(field, "name"),
                      .reasoning_content = optional_text(field, "reasoning_content")};
  // A call need not come with words, nor a tool give any.
  if ((message.role != "assistant" && message.role != "tool") || field.find("content")) {
    message.content = read_content(field.at("content"));
  }
  if (const auto calls = field.find("tool_calls")) {
    for (const JsonField& call : calls->elements()) {
      message.tool_calls.push_back(read_earlier_call(call));
    }
  }
  return message;
}

/// Templates expect a tool as a chat completion has it.
Json nested_tool(const JsonField& function) {
  Json definition;
  for (const std::string_view key : {"name", "description", "parameters", "strict"}) {
    if (const auto member = function.find(key)) definition[key] = member->value();
  }
  return {{"type", "function"}, {"function", std::move(definition)}};
}

}  // namespace

JsonField details_of(const JsonField& object, std::string_view type, Nesting nesting) {
  return nesting == Nesting::Flat ? object : object.at(type);
}

std::string read_content(const JsonField& content) {
  if (!content.is_array()) return content.as_string();
  std::string text;
  for (const JsonField& part : content.elements()) {
    const std::string type = part.at("type").as_string();
    if (type != "text" && type != "input_text" && type != "output_text" &&
        type != "reasoning_text" && type != "refusal") {
      part.fail(fmt::format("content of type {} is not supported; send text", quote(type)),
                ErrorCode::Unsupported);
    }
    text += part.at(type == "refusal" ? "refusal" : "text").as_string();
  }
  return text;
}

std::vector<ChatMessage> read_messages(const JsonField& messages) {
  std::vector<ChatMessage> turns;
  for (const JsonField& message : messages.elements()) turns.push_back(read_message(message));
  if (turns.empty()) messages.fail("the list is empty; give at least one message");
  return turns;
}

std::string read_tools(const JsonField& tools, Nesting nesting) {
  Json list = Json::array();
  for (const JsonField& tool : tools.elements()) {
    const JsonField function = function_of(tool, nesting);
    list.push_back(nesting == Nesting::Flat ? nested_tool(function) : tool.value());
  }
  return list.empty() ? "" : dump_json(list);
}

}  // namespace calrt
