#include "text/chat/template_files.h"

#include "files/input_file.h"
#include "model/model_files.h"
#include "support/fail.h"
#include "text/jinja/budget.h"
#include "text/text.h"

namespace calrt {
namespace {

std::optional<TemplateSource> read_template_file(const std::filesystem::path& path) {
  if (!is_present(path)) return std::nullopt;
  return TemplateSource{read_text_file(path, jinja::kMaxSourceBytes), path.string()};
}

/// Adds the tokens that are not known yet. Flags such as add_bos_token share their suffix.
void add_special_tokens(ChatTemplate::SpecialTokens& tokens, const JsonField& config) {
  for (const auto& [name, field] : config.members()) {
    if (!name.ends_with("_token")) continue;
    if (field.is_string()) tokens.emplace(name, field.as_string());
    if (field.is_object()) tokens.emplace(name, field.at("content").as_string());
  }
}

void read_embedded_templates(TemplateFiles& files, const JsonField& field,
                             const std::filesystem::path& path) {
  const auto source = [&](const JsonField& text) {
    return TemplateSource{text.as_string(), fmt::format("{}: {}", path.string(), text.path())};
  };
  if (!field.is_array()) {
    files.usual = source(field);
    return;
  }
  std::optional<JsonField> usual;
  std::optional<JsonField> for_tools;
  for (const JsonField& entry : field.elements()) {
    const std::string name = entry.at("name").as_string();
    if (name == "default") usual = entry.at("template");
    if (name == "tool_use") for_tools = entry.at("template");
  }
  if (!usual) field.fail("no template is named \"default\"");
  files.usual = source(*usual);
  if (for_tools) files.for_tools = source(*for_tools);
}

}  // namespace

TemplateFiles read_template_files(const std::filesystem::path& folder) {
  TemplateFiles files;
  files.usual = read_template_file(folder / kMoreTemplatesFolder / "default.jinja");
  if (!files.usual) files.usual = read_template_file(folder / "chat_template.jinja");
  const std::filesystem::path config_path = folder / "tokenizer_config.json";
  if (const auto config = load_config_file(config_path)) {
    add_special_tokens(files.special_tokens, config->root());
    const auto embedded = config->root().find("chat_template");
    if (embedded && !files.usual) read_embedded_templates(files, *embedded, config_path);
  }
  if (auto for_tools = read_template_file(folder / kMoreTemplatesFolder / "tool_use.jinja")) {
    files.for_tools = std::move(for_tools);
  }
  if (const auto map = load_config_file(folder / "special_tokens_map.json")) {
    add_special_tokens(files.special_tokens, map->root());
  }
  if (files.usual && trim(files.usual->text).empty()) {
    fail(ErrorCode::BadInput, "{}: is empty; copy the model's template again, or remove it",
         files.usual->name);
  }
  return files;
}

}  // namespace calrt
