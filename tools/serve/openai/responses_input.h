#pragma once

#include <vector>

#include "calrt/llm/chat_template.h"
#include "json/json.h"

namespace calrt::tools {

/// The `input` of /v1/responses, as the messages of the same chat. Throws an Error that names the
/// place.
std::vector<ChatMessage> read_input(const JsonField& input);

}  // namespace calrt::tools
