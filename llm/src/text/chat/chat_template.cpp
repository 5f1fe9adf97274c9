#include "calrt/llm/chat_template.h"

#include <atomic>

#include "support/log.h"
#include "text/chat/open_message.h"
#include "text/chat/template_files.h"
#include "text/chat/template_variables.h"
#include "text/jinja/template.h"
#include "text/reply/reply_syntax.h"

namespace calrt {

struct ChatTemplate::Parts {
  jinja::Template usual;
  jinja::Template for_tools;
  SpecialTokens special_tokens;
  const ReplySyntax* reply_syntax;
  std::unique_ptr<std::atomic_flag> has_warned = std::make_unique<std::atomic_flag>();
};

ChatTemplate::ChatTemplate(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

std::optional<ChatTemplate> ChatTemplate::load(const std::filesystem::path& folder) {
  TemplateFiles files = read_template_files(folder);
  if (!files.usual) return std::nullopt;
  const jinja::Template usual(files.usual->text, files.usual->name);
  const jinja::Template for_tools =
      files.for_tools ? jinja::Template(files.for_tools->text, files.for_tools->name) : usual;
  const ReplySyntax& syntax =
      reply_syntax_of((files.for_tools ? files.for_tools : files.usual)->text);
  return ChatTemplate(
      std::make_shared<Parts>(Parts{usual, for_tools, std::move(files.special_tokens), &syntax}));
}

ChatTemplate ChatTemplate::parse(std::string_view source, std::string name,
                                 SpecialTokens special_tokens) {
  const jinja::Template only(source, std::move(name));
  return ChatTemplate(std::make_shared<Parts>(
      Parts{only, only, std::move(special_tokens), &reply_syntax_of(source)}));
}

MarkedText ChatTemplate::render(std::span<const ChatMessage> messages,
                                const ChatOptions& options) const {
  return render_watched(messages, options, {}, {});
}

MarkedText ChatTemplate::render_watched(std::span<const ChatMessage> messages,
                                        const ChatOptions& options, const jinja::OutputWatch& watch,
                                        MessageStyle style) const {
  const jinja::Template& chosen = offers_tools(options) ? parts_->for_tools : parts_->usual;
  const auto render_turns = [&](std::span<const ChatMessage> turns) {
    return chosen.render(
        [&] { return template_variables(turns, options, parts_->special_tokens, style); },
        jinja::kMaxSteps, watch);
  };
  if (!options.continue_final_message) return render_turns(messages);
  MarkedText prompt = render_turns(with_findable_ending(messages));
  cut_at_findable_ending(prompt);
  return prompt;
}

const ReplySyntax& ChatTemplate::reply_syntax(bool expects_calls) const {
  if (expects_calls && parts_->reply_syntax->family.empty() &&
      !parts_->has_warned->test_and_set()) {
    log_warning(
        "the chat template shows no known format of tool calls, so only JSON in <tool_call> tags "
        "is read as a call; anything else stays in the content");
  }
  return *parts_->reply_syntax;
}

bool ChatTemplate::uses_tools() const { return parts_->for_tools.mentions("tools"); }

}  // namespace calrt
