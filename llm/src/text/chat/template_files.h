#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "calrt/llm/chat_template.h"

namespace calrt {

struct TemplateSource {
  std::string text;
  std::string name;  ///< Where it was found, for messages.
};

/// What a Hugging Face model folder says about chat.
struct TemplateFiles {
  std::optional<TemplateSource> usual;
  /// The template named "tool_use", which takes over when there are tools.
  std::optional<TemplateSource> for_tools;
  ChatTemplate::SpecialTokens special_tokens;
};

TemplateFiles read_template_files(const std::filesystem::path& folder);

}  // namespace calrt
