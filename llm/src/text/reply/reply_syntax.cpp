#include "text/reply/reply_syntax.h"

#include <algorithm>
#include <array>
#include <string>

#include "text/text.h"

namespace calrt {
namespace {

struct ReplyFamily {
  std::array<std::string_view, 2> signs;  ///< Its templates have both, backslashes aside.
  ReplySyntax syntax;
};

constexpr ReplyFamily kReplyFamilies[] = {
    {{"<function=", "<parameter="},
     {.family = "Qwen3.5",
      .call = {.before_name = "\n<function=",
               .after_name = ">\n",
               .arguments = ArgumentStyle::Tagged,
               .to_next_name = "</function>\n</tool_call>\n<tool_call>\n<function=",
               .after_arguments = "</function>\n"}}},
    {{"<tool_call>", "{\"name\":"}, {.family = "Qwen3"}},
    {{"<|tool_call>", kGemmaQuote},
     {.family = "Gemma 4",
      .thought = {"<|channel>thought", "<channel|>", "\n<channel|>"},
      .call = {.open = "<|tool_call>",
               .before_name = "call:",
               .after_name = "",
               .arguments = ArgumentStyle::Gemma,
               .to_next_name = "<tool_call|><|tool_call>call:",
               .after_arguments = "",
               .close = "<tool_call|>"}}},
    {{"<|tool_call|>", "<|start_of_role|>"},
     {.family = "Granite 3",
      .call = {.open = "<|tool_call|>",
               .before_name = "[{\"name\": \"",
               .to_next_name = "}, {\"name\": \"",
               .after_arguments = "}]",
               .close = ""}}},
    {{"<|start_header_id|>", "\"parameters\":"},
     {.family = "Llama 3",
      .call = {.open = "<|python_tag|>",
               .before_name = "{\"name\": \"",
               .after_name = "\", \"parameters\": ",
               .to_next_name = "",
               .after_arguments = "}",
               .close = ""}}},
};

constexpr ReplySyntax kGuessedSyntax;

}  // namespace

const ReplySyntax& reply_syntax_of(std::string_view template_source) {
  std::string source(template_source);
  std::erase(source, '\\');
  const auto is_in_source = [&](std::string_view sign) { return source.find(sign) != source.npos; };
  for (const ReplyFamily& family : kReplyFamilies) {
    if (std::ranges::all_of(family.signs, is_in_source)) return family.syntax;
  }
  return kGuessedSyntax;
}

bool is_bare_name(std::string_view name, ArgumentStyle style) {
  const std::string_view reserved = style == ArgumentStyle::Gemma ? "<>{}[],:" : "<>\"\\";
  return !name.empty() && trim(name) == name && std::ranges::none_of(name, [&](char byte) {
    return static_cast<unsigned char>(byte) < ' ' || reserved.find(byte) != reserved.npos;
  });
}

bool ends_in_thought(const MarkedText& prompt, const ThoughtSyntax& thought) {
  const std::string_view text = prompt.text;
  std::size_t position = text.rfind(thought.open);
  if (position == text.npos || text.find(thought.close, position) != text.npos) return false;
  // Only a message that is to be continued may follow. More of the template is another turn.
  position += thought.open.size();
  for (const TextRange& range : prompt.from_messages) {
    if (range.end <= position) continue;
    if (range.begin > position && !trim(text.substr(position, range.begin - position)).empty()) {
      return false;
    }
    position = range.end;
  }
  return trim(text.substr(position)).empty();
}

}  // namespace calrt
