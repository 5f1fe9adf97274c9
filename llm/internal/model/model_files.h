#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "files/input_file.h"
#include "json/json.h"

// The files of a model's folder that may be absent.
namespace calrt {

/// Gemma's tokenizer_config.json, the largest in common use, has about 1 MiB.
inline constexpr std::uint64_t kMaxConfigFileBytes = 32 << 20;

/// A tokenizer of this size still loads in 1 GiB of memory.
inline constexpr std::uint64_t kMaxTokenizerFileBytes = 128 << 20;

/// The text of any of a model's Hugging Face files.
inline JsonDocument parse_model_json(std::string_view text, std::string source) {
  return JsonDocument::parse(text, std::move(source), ErrorCode::BadInput, JsonDialect::Python);
}

/// Holds a model's named chat templates, each as NAME.jinja.
inline constexpr const char* kMoreTemplatesFolder = "additional_chat_templates";

/// The language model's part of a config.json. A model that also sees or hears keeps that apart.
inline JsonField text_config_of(const JsonField& config) {
  return config.find("text_config").value_or(config);
}

/// One of a model's Hugging Face configuration files; empty if it does not exist.
inline std::optional<JsonDocument> load_config_file(const std::filesystem::path& path) {
  if (!is_present(path)) return std::nullopt;
  return JsonDocument::load(path, kMaxConfigFileBytes, ErrorCode::BadInput, JsonDialect::Python);
}

}  // namespace calrt
