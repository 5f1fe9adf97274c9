#include "calrt/llm/chat_template.h"

#include "text/chat/template_files.h"
#include "text/chat/template_variables.h"
#include "text/jinja/template.h"

namespace calrt {

struct ChatTemplate::Parts {
  jinja::Template usual;
  jinja::Template for_tools;
  SpecialTokens special_tokens;
};

ChatTemplate::ChatTemplate(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

std::optional<ChatTemplate> ChatTemplate::load(const std::filesystem::path& folder) {
  TemplateFiles files = read_template_files(folder);
  if (!files.usual) return std::nullopt;
  const jinja::Template usual(files.usual->text, files.usual->name);
  const jinja::Template for_tools =
      files.for_tools ? jinja::Template(files.for_tools->text, files.for_tools->name) : usual;
  return ChatTemplate(
      std::make_shared<Parts>(Parts{usual, for_tools, std::move(files.special_tokens)}));
}

ChatTemplate ChatTemplate::parse(std::string_view source, std::string name,
                                 SpecialTokens special_tokens) {
  const jinja::Template only(source, std::move(name));
  return ChatTemplate(std::make_shared<Parts>(Parts{only, only, std::move(special_tokens)}));
}

MarkedText ChatTemplate::render(std::span<const ChatMessage> messages,
                                const ChatOptions& options) const {
  return render_watched(messages, options, {});
}

MarkedText ChatTemplate::render_watched(std::span<const ChatMessage> messages,
                                        const ChatOptions& options,
                                        const jinja::OutputWatch& watch) const {
  const jinja::Template& chosen = offers_tools(options) ? parts_->for_tools : parts_->usual;
  return chosen.render(
      [&] { return template_variables(messages, options, parts_->special_tokens); },
      jinja::kMaxSteps, watch);
}

bool ChatTemplate::uses_tools() const { return parts_->for_tools.mentions("tools"); }

}  // namespace calrt
