#pragma once

#include <span>
#include <vector>

#include "calrt/llm/chat_template.h"

// ChatOptions::continue_final_message. A template cannot be asked to leave a message open, so the
// message is given an ending that can be found, and the prompt is cut there.
namespace calrt {

/// BadInput unless the last message is the assistant's, and has no calls.
std::vector<ChatMessage> with_findable_ending(std::span<const ChatMessage> messages);

/// BadInput if the template left the ending out.
void cut_at_findable_ending(MarkedText& prompt);

}  // namespace calrt
