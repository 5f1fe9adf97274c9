#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/reply_reader.h"

namespace calrt::test {

/// Reads a reply that ends its turn, in pieces of 1 to `longest` bytes.
inline GenerationResult read_reply(std::string_view text, const ReplyOptions& options,
                                   std::size_t longest, std::mt19937& random,
                                   const std::vector<std::string>& stops = {}) {
  ReplyReader reader(options, stops);
  GenerationResult result;
  bool has_stopped = false;
  for (std::size_t done = 0, size = 0; done < text.size() && !has_stopped; done += size) {
    size = 1 + random() % longest;
    Piece piece;
    has_stopped = reader.push(text.substr(done, size), piece);
    append_piece(piece, result);
  }
  Piece last;
  reader.finish(true, last);
  append_piece(last, result);
  return result;
}

/// "(THOUGHT)CONTENT|NAME ARGUMENTS|…", without the parts that are empty.
inline std::string summary_of(const ChatMessage& message) {
  std::string text = message.reasoning_content.empty() ? "" : "(" + message.reasoning_content + ")";
  text += message.content;
  for (const ToolCall& call : message.tool_calls) text += "|" + call.name + call.arguments;
  return text;
}

}  // namespace calrt::test
