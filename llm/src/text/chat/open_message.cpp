#include "text/chat/open_message.h"

#include <algorithm>
#include <string_view>

#include "support/fail.h"

namespace calrt {
namespace {

/// A space follows it, which shows whether the template trims messages.
constexpr std::string_view kFindableEnding = "CALRT_OPEN_MESSAGE_ENDS_HERE";

}  // namespace

std::vector<ChatMessage> with_findable_ending(std::span<const ChatMessage> messages) {
  if (messages.empty() || messages.back().role != "assistant" ||
      !messages.back().tool_calls.empty()) {
    fail(ErrorCode::BadInput,
         "continue_final_message needs a last message that is the assistant's and has no tool "
         "calls; add one, or turn it off");
  }
  std::vector<ChatMessage> ended(messages.begin(), messages.end());
  ended.back().content.append(kFindableEnding).append(" ");
  return ended;
}

void cut_at_findable_ending(MarkedText& prompt) {
  std::string& text = prompt.text;
  const std::size_t end = text.rfind(kFindableEnding);
  if (end == std::string::npos) {
    fail(ErrorCode::BadInput,
         "the chat template leaves the last message's text out, so it cannot be continued; turn "
         "continue_final_message off");
  }
  const bool trims = text[end + kFindableEnding.size()] != ' ';
  text.resize(end);
  auto& marks = prompt.from_messages;
  std::erase_if(marks, [&](const TextRange& mark) { return mark.begin >= end; });
  if (marks.empty() || marks.back().end < end) return;
  // Only the message's own white space goes: the template's leads into an empty message.
  if (trims) text.resize(std::max(text.find_last_not_of(" \t\n\r\f\v") + 1, marks.back().begin));
  marks.back().end = text.size();
  if (marks.back().begin == text.size()) marks.pop_back();
}

}  // namespace calrt
