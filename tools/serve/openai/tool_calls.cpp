#include "serve/openai/tool_calls.h"

#include <optional>

#include "json/json.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::string_view kCallOpening = "<tool_call>";
constexpr std::string_view kCallClosing = "</tool_call>";

std::optional<ToolCall> parse_call(std::string_view json) try {
  const JsonDocument document = JsonDocument::parse(json, "tool call");
  ToolCall call{.name = document.root().at("name").as_string(), .arguments = "{}"};
  for (const std::string_view key : {"parameters", "arguments"}) {
    if (const auto field = document.root().find(key)) {
      call.arguments = field->is_string() ? field->as_string() : dump_json(field->value());
    }
  }
  return call;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

void ToolCallExtractor::push(std::string_view text, ExtractedText& out) {
  for (const char byte : text) {
    held_.size() < kCallOpening.size() ? push_outside_call(byte, out) : push_inside_call(byte, out);
  }
}

void ToolCallExtractor::finish(ExtractedText& out) {
  if (held_.size() >= kCallOpening.size()) end_call(0, out);
  release(out);
}

void ToolCallExtractor::push_outside_call(char byte, ExtractedText& out) {
  if (!held_.empty() && byte != kCallOpening[held_.size()]) release(out);
  if (byte == kCallOpening[held_.size()]) {
    held_ += byte;
  } else if (!trim({&byte, 1}).empty()) {
    release(out);
    out.content += byte;
  } else if (!follows_call_) {
    space_ += byte;
  }
}

void ToolCallExtractor::push_inside_call(char byte, ExtractedText& out) {
  held_ += byte;
  if (byte == '"' && !is_escaped_) in_string_ = !in_string_;
  is_escaped_ = in_string_ && byte == '\\' && !is_escaped_;
  if (!in_string_ && held_.ends_with(kCallClosing)) end_call(kCallClosing.size(), out);
}

void ToolCallExtractor::end_call(std::size_t closing_tag_size, ExtractedText& out) {
  std::string_view json = held_;
  json.remove_prefix(kCallOpening.size());
  json.remove_suffix(closing_tag_size);
  auto call = parse_call(json);
  if (!call) return release(out);
  out.calls.push_back(std::move(*call));
  space_.clear();
  held_.clear();
  follows_call_ = true;
}

void ToolCallExtractor::release(ExtractedText& out) {
  out.content.append(space_).append(held_);
  space_.clear();
  held_.clear();
  follows_call_ = false;
}

}  // namespace calrt::tools
