#include "text/reply/call_body.h"

#include <algorithm>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "json/json.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kFunctionOpen = "<function=";
constexpr std::string_view kFunctionClose = "</function>";
constexpr std::string_view kGemmaCallStart = "call:";

std::string json_string(std::string_view text) { return dump_json(Json(text)); }

/// Templates print these three as Python does, and models learn that.
std::string_view json_literal(std::string_view text) {
  if (text == "True") return "true";
  if (text == "False") return "false";
  return text == "None" ? "null" : text;
}

bool is_function_name(std::string_view name) {
  return !name.empty() && name.find_first_of("<>\n") == name.npos;
}

/// The items of a valid JSON array as they are written, or an object's keys and values in turn.
std::vector<std::string_view> written_items(std::string_view json) {
  std::vector<std::string_view> items;
  std::size_t depth = 0;
  std::size_t start = 1;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char byte = json[at];
    if (byte == '"') {
      while (json[++at] != '"') at += json[at] == '\\' ? 1U : 0U;
    } else if (byte == '{' || byte == '[') {
      ++depth;
    } else if (byte == '}' || byte == ']' ? --depth == 0
                                          : depth == 1 && (byte == ',' || byte == ':')) {
      items.push_back(trim(json.substr(start, at - start)));
      start = at + 1;
    }
  }
  return items;
}

std::optional<ToolCall> parse_json_call(std::string_view json, bool lacks_tags,
                                        const OfferedTools& tools) {
  const JsonDocument document = JsonDocument::parse(json, "tool call");
  const JsonField root = document.root();
  ToolCall call{.name = root.at("name").as_string(), .arguments = "{}"};
  const std::string_view key = root.find("arguments") ? "arguments" : "parameters";
  const auto arguments = root.find(key);
  if (call.name.empty() || (lacks_tags && !(arguments && tools.offers(call.name))))
    return std::nullopt;
  if (arguments && arguments->is_string()) {
    call.arguments = arguments->as_string();
  } else if (arguments) {
    const std::vector<std::string_view> items = written_items(json);
    for (std::size_t index = 0; index + 1 < items.size(); index += 2) {
      const JsonDocument written_key = JsonDocument::parse(items[index], "key");
      if (written_key.root().as_string() == key) call.arguments = items[index + 1];
    }
  }
  return call;
}

std::vector<ToolCall> parse_json_calls(std::string_view json, bool lacks_tags,
                                       const OfferedTools& tools) {
  const JsonDocument document = JsonDocument::parse(json, "tool calls");
  std::vector<ToolCall> calls;
  for (const std::string_view item :
       document.root().is_array() ? written_items(json) : std::vector{json}) {
    auto call = parse_json_call(item, lacks_tags, tools);
    if (!call) return {};
    calls.push_back(std::move(*call));
  }
  return calls;
}

/// Takes `open` NAME `>` off the front of `text`, and gives the name; or nothing.
std::string_view take_named_tag(std::string_view& text, std::string_view open) {
  const std::size_t end = text.find('>');
  if (!text.starts_with(open) || end == text.npos) return {};
  const std::string_view name = trim(text.substr(open.size(), end - open.size()));
  text.remove_prefix(end + 1);
  return name;
}

/// A value is not escaped, so a closing tag counts only before the next parameter or the end.
std::size_t end_of_tagged_value(std::string_view text) {
  std::size_t end = text.find(kParameterClose);
  for (; end != text.npos; end = text.find(kParameterClose, end + 1)) {
    const std::string_view rest = trim(text.substr(end + kParameterClose.size()));
    if (rest.starts_with(kParameterOpen) || rest == kFunctionClose) break;
  }
  return end;
}

std::vector<ToolCall> parse_tagged_call(std::string_view body, const OfferedTools& tools) {
  const std::string_view name = take_named_tag(body, kFunctionOpen);
  if (!is_function_name(name)) return {};
  std::vector<std::string> members;
  while ((body = trim(body)) != kFunctionClose) {
    const std::string_view key = take_named_tag(body, kParameterOpen);
    const std::size_t end = end_of_tagged_value(body);
    if (key.empty() || end == body.npos) return {};
    std::string_view value = body.substr(0, end);
    body.remove_prefix(end + kParameterClose.size());
    if (value.starts_with('\n')) value.remove_prefix(1);
    if (value.ends_with('\n')) value.remove_suffix(1);
    const std::string_view json = json_literal(trim(value));
    members.push_back(
        json_string(key) + ": " +
        (tools.takes_as_json(name, key, json) ? std::string(json) : json_string(value)));
  }
  return {{.name = std::string(name), .arguments = "{" + join(members) + "}"}};
}

std::vector<ToolCall> parse_gemma_call(std::string_view body) {
  constexpr std::string_view kPunctuation = "{}[],:";
  body.remove_prefix(kGemmaCallStart.size());
  const std::size_t brace = body.find('{');
  const std::string_view name = trim(body.substr(0, brace));
  if (brace == body.npos || !is_function_name(name)) return {};
  std::string json;
  for (body.remove_prefix(brace); !body.empty(); body = trim(body)) {
    if (body.starts_with(kGemmaQuote)) {
      const std::size_t end = body.find(kGemmaQuote, kGemmaQuote.size());
      if (end == body.npos) return {};
      json += json_string(body.substr(kGemmaQuote.size(), end - kGemmaQuote.size()));
      body.remove_prefix(end + kGemmaQuote.size());
    } else if (const std::size_t end = std::min(body.find_first_of(kPunctuation), body.size());
               end > 0) {
      const std::string_view word = trim(body.substr(0, end));
      body.remove_prefix(end);
      json += body.starts_with(':') ? json_string(word) : std::string(json_literal(word));
    } else {
      json += body.front();
      body.remove_prefix(1);
    }
  }
  JsonDocument::parse(json, "arguments");
  return {{.name = std::string(name), .arguments = std::move(json)}};
}

}  // namespace

std::string_view body_start_of(ArgumentStyle style) {
  if (style == ArgumentStyle::JsonObject) return {};
  return style == ArgumentStyle::Tagged ? kFunctionOpen : kGemmaCallStart;
}

CallBodyScanner::Verdict CallBodyScanner::scan(std::string_view body) {
  if (style_ == ArgumentStyle::Tagged) return scan_tagged(body);
  const char byte = body.back();
  const bool is_json = style_ == ArgumentStyle::JsonObject;
  if (is_json ? byte == '"' && !is_escaped_ : body.ends_with(kGemmaQuote)) {
    in_string_ = !in_string_;
    return Verdict::Open;
  }
  is_escaped_ = in_string_ && byte == '\\' && !is_escaped_;
  if (in_string_) return Verdict::Open;
  // Any other tag shows that the brackets will not close.
  if (byte == (is_json ? '<' : '>')) return Verdict::Broken;
  if (byte == '{' || byte == '[') ++depth_;
  if (byte != '}' && byte != ']') return Verdict::Open;
  if (depth_ == 0) return Verdict::Broken;
  return --depth_ == 0 ? Verdict::Whole : Verdict::Open;
}

CallBodyScanner::Verdict CallBodyScanner::scan_tagged(std::string_view body) {
  if (body.ends_with(kParameterOpen)) has_parameters_ = true;
  if (!body.ends_with(kFunctionClose)) return Verdict::Open;
  body.remove_suffix(kFunctionClose.size());
  return !has_parameters_ || trim(body).ends_with(kParameterClose) ? Verdict::Whole : Verdict::Open;
}

std::vector<ToolCall> parse_call_body(std::string_view body, ArgumentStyle style, bool lacks_tags,
                                      const OfferedTools& tools) try {
  if (style == ArgumentStyle::JsonObject) return parse_json_calls(body, lacks_tags, tools);
  return style == ArgumentStyle::Tagged ? parse_tagged_call(body, tools) : parse_gemma_call(body);
} catch (const Error&) {
  return {};
}

}  // namespace calrt
