#pragma once

#include <span>

#include "calrt/llm/chat_template.h"
#include "text/jinja/value.h"

namespace calrt {

/// What transformers passes to a chat template, with all that is the caller's marked.
jinja::Dict template_variables(std::span<const ChatMessage> messages, const ChatOptions& options,
                               const ChatTemplate::SpecialTokens& special_tokens,
                               bool marks_standard_roles);

/// Whether the options define at least one tool.
bool offers_tools(const ChatOptions& options);

}  // namespace calrt
