#pragma once

#include <string>
#include <vector>

#include "calrt/llm/chat_template.h"
#include "json/json.h"

namespace calrt::tools {

/// A request's `messages`. Throws an Error that names the place.
std::vector<ChatMessage> read_messages(const JsonField& messages);

/// A request's `tools`, checked, as ChatOptions takes them: empty if the list is.
std::string read_tools(const JsonField& tools);

}  // namespace calrt::tools
