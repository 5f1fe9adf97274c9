#pragma once

#include <functional>
#include <span>

#include "calrt/llm/chat_template.h"

namespace calrt {

/// "developer" is OpenAI's newer name for the role, which few open models' templates know.
inline bool is_system(const ChatMessage& message) {
  return message.role == "system" || message.role == "developer";
}

/// Renders a conversation with the system messages at its start as one turn. Later ones stay where
/// they are, unless the template refuses that; then they join the first.
MarkedText render_with_one_system_turn(
    std::span<const ChatMessage> messages,
    const std::function<MarkedText(std::span<const ChatMessage>)>& render);

}  // namespace calrt
