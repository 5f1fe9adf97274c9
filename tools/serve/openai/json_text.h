#pragma once

#include <string>
#include <string_view>

// Replies are written as text. As a tree, a long one with log-probabilities would take ten times
// the memory.
namespace calrt::tools {

/// `text` as a JSON string.
std::string json_string(std::string_view text);

/// Adds an item to the inside of a JSON list or object.
void append_item(std::string& items, std::string_view item);

}  // namespace calrt::tools
