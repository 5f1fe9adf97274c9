#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/chat_template.h"
#include "json/json.h"

namespace calrt {

/// Chat completions put an object's details in a member named after its `type`, and responses put
/// them beside it.
enum class Nesting : std::uint8_t { ByType, Flat };

JsonField details_of(const JsonField& object, std::string_view type, Nesting nesting);

/// A string, or parts of text, which are joined.
std::string read_content(const JsonField& content);

/// A request's `messages`. Throws an Error that names the place.
std::vector<ChatMessage> read_messages(const JsonField& messages);

/// A request's `tools`, checked, as ChatOptions takes them: empty if the list is.
std::string read_tools(const JsonField& tools, Nesting nesting);

}  // namespace calrt
