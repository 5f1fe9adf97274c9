#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "calrt/llm/chat_template.h"
#include "calrt/llm/generation.h"

namespace calrt {

/// Throws ContextFull or LimitExceeded for a conversation that is far too long.
using ChatEncoder = std::function<GenerationRequest(std::span<const ChatMessage>)>;

/// The request for as much of a conversation as ChatOptions::truncate_history keeps of it, in a
/// prompt of at most `budget` tokens. If nothing is that short, it is for the least that is kept.
GenerationRequest fit_history(std::span<const ChatMessage> messages, std::size_t budget,
                              const ChatEncoder& encode);

}  // namespace calrt
