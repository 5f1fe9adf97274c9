#pragma once

#include <span>

#include "calrt/llm/chat_template.h"
#include "text/jinja/value.h"

namespace calrt {

struct MessageStyle {
  bool marks_standard_roles = true;
  bool parses_arguments = true;  ///< If not, a call's arguments are JSON text.
};

/// What transformers passes to a chat template, with all that is the caller's marked.
jinja::Dict template_variables(std::span<const ChatMessage> messages, const ChatOptions& options,
                               const ChatTemplate::SpecialTokens& special_tokens,
                               MessageStyle style = {});

/// Whether the options define at least one tool.
bool offers_tools(const ChatOptions& options);

}  // namespace calrt
