#include "pack/text_files.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "calrt/llm/tokenizer.h"
#include "files/input_file.h"
#include "model/model_files.h"
#include "pack/readers/gguf_tokenizer.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

/// A file that is not valid JSON is refused now, and not after a package was replaced.
std::string read_checked(const std::filesystem::path& path) {
  const bool is_tokenizer = path.filename() == "tokenizer.json";
  std::string text =
      read_text_file(path, is_tokenizer ? kMaxTokenizerFileBytes : kMaxConfigFileBytes);
  if (path.extension() == ".json") parse_model_json(text, path.string());
  return text;
}

/// Keeps a file that is there already.
void gather_from(const std::filesystem::path& folder, std::initializer_list<const char*> names,
                 TextFiles& files) {
  for (const char* name : names) {
    if (!files.contains(name) && is_present(folder / name))
      files[name] = read_checked(folder / name);
  }
}

void gather_named_templates(const std::filesystem::path& folder, TextFiles& files) {
  constexpr std::size_t kMaxNamedTemplates = 16;
  if (!std::filesystem::is_directory(folder / kMoreTemplatesFolder)) return;
  std::size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder / kMoreTemplatesFolder)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || !name.ends_with(".jinja")) continue;
    if (++count > kMaxNamedTemplates) {
      fail(ErrorCode::LimitExceeded, "{}: has over {} templates; remove those that are not needed",
           entry.path().parent_path().string(), kMaxNamedTemplates);
    }
    files[fmt::format("{}/{}", kMoreTemplatesFolder, name)] = read_checked(entry.path());
  }
}

JsonDocument parse_gathered(const TextFiles& files, const std::string& name,
                            const PackOptions& options) {
  const auto found = files.find(name);
  return parse_model_json(found == files.end() ? "{}" : std::string_view(found->second),
                          (options.tokenizer.value_or("") / name).string());
}

/// Returns the end tokens that it has. A model is of use without it, so a refusal is a warning.
std::vector<Token> add_gguf_tokenizer(const GgufFile& file, TextFiles& files) {
  if (!file.metadata.contains("tokenizer.ggml.tokens")) return {};
  try {
    GgufTokenizer tokenizer = tokenizer_from_gguf(file);
    files["tokenizer.json"] = std::move(tokenizer.tokenizer_json);
    files["tokenizer_config.json"] = std::move(tokenizer.config_json);
    return tokenizer.end_ids;
  } catch (const Error& error) {
    log_warning(
        "{}; for text, get tokenizer.json and tokenizer_config.json from the model that this file "
        "was made of, and give --tokenizer their folder, here or when you run the package",
        error.what());
    return {};
  }
}

void add_gguf_token_ids(const SourceModel& model, std::vector<Token> end_ids,
                        const PackOptions& options, TextFiles& files) {
  const std::uint32_t vocabulary = model.shape.vocabulary;
  std::erase_if(end_ids, [&](Token id) { return id >= vocabulary; });
  for (const char* role : {"eos", "eot", "eom"}) {
    if (const auto id = stated_token(*model.gguf, role, vocabulary)) end_ids.push_back(*id);
  }
  if (end_ids.empty()) return;
  const auto document = parse_gathered(files, "generation_config.json", options);
  if (const auto stated = document.root().find("eos_token_id")) {
    for (const JsonField& id : stated->is_array() ? stated->elements() : std::vector{*stated}) {
      end_ids.push_back(id.as_uint32());
    }
  }
  std::ranges::sort(end_ids);
  end_ids.erase(std::unique(end_ids.begin(), end_ids.end()), end_ids.end());

  Json config = document.root().value();
  const auto start_id = stated_token(*model.gguf, "bos", vocabulary);
  if (start_id && !document.root().find("bos_token_id")) config["bos_token_id"] = *start_id;
  config["eos_token_id"] = end_ids;
  files["generation_config.json"] = dump_json(config, 2) + "\n";
}

bool has_chat_template(const TextFiles& files, const PackOptions& options) {
  if (files.contains("chat_template.jinja")) return true;
  const auto document = parse_gathered(files, "tokenizer_config.json", options);
  return document.root().find("chat_template").has_value();
}

/// A model is of use without its text files, so these are warnings.
void warn_of_losses(const TextFiles& files, const PackOptions& options) {
  const auto tokenizer = files.find("tokenizer.json");
  if (tokenizer == files.end()) return;
  const std::filesystem::path folder = options.tokenizer.value_or(options.source);
  try {
    Tokenizer::parse(tokenizer->second, (folder / tokenizer->first).string());
  } catch (const Error& error) {
    log_warning("{}; the package will take only token ids", error.what());
  }
  if (!options.tokenizer || has_chat_template(files, options)) return;
  // Searched and not parsed, since --tokenizer may be there because this file is damaged.
  const std::filesystem::path config = options.source / "tokenizer_config.json";
  if (is_present(options.source / "chat_template.jinja") ||
      (is_present(config) &&
       read_text_file(config, kMaxConfigFileBytes).find("\"chat_template\"") !=
           std::string::npos)) {
    log_warning(
        "{} has no chat template, so the package has none; to keep that of {}, copy its "
        "chat_template.jinja or tokenizer_config.json there",
        folder.string(), options.source.string());
  }
}

void add_gguf_templates(const GgufFile& file, const PackOptions& options, TextFiles& files) {
  const auto usual = file.text("tokenizer.chat_template");
  if (!usual || has_chat_template(files, options)) return;
  files["chat_template.jinja"] = *usual;
  if (const auto for_tools = file.text("tokenizer.chat_template.tool_use")) {
    files.emplace(fmt::format("{}/tool_use.jinja", kMoreTemplatesFolder), *for_tools);
  }
}

}  // namespace

TextFiles gather_text_files(const SourceModel& model, const PackOptions& options) {
  if (options.tokenizer && !is_present(*options.tokenizer / "tokenizer.json")) {
    fail(ErrorCode::BadInput, "{}: has no tokenizer.json; give --tokenizer the folder that has",
         options.tokenizer->string());
  }
  const bool from_folder = std::filesystem::is_directory(options.source);
  TextFiles files;
  if (from_folder) gather_from(options.source, {"config.json", "generation_config.json"}, files);
  if (from_folder || options.tokenizer) {
    gather_from(options.tokenizer.value_or(options.source),
                {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                 "chat_template.jinja", "config.json", "generation_config.json"},
                files);
    gather_named_templates(options.tokenizer.value_or(options.source), files);
  }
  if (model.gguf) {
    std::vector<Token> end_ids;
    if (!options.tokenizer) end_ids = add_gguf_tokenizer(*model.gguf, files);
    add_gguf_token_ids(model, std::move(end_ids), options, files);
    add_gguf_templates(*model.gguf, options, files);
  }
  if (from_folder || options.tokenizer) warn_of_losses(files, options);
  return files;
}

}  // namespace calrt::tools
