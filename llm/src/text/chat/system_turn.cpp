#include "text/chat/system_turn.h"

#include <algorithm>
#include <vector>

#include "calrt/error.h"

namespace calrt {
namespace {

void join_opening_system_messages(std::vector<ChatMessage>& messages) {
  const auto end = std::ranges::find_if_not(messages, is_system);
  if (end == messages.begin()) return;
  std::string& text = messages.front().content;
  for (auto next = messages.begin() + 1; next != end; ++next) {
    if (!text.empty() && !next->content.empty()) text += "\n\n";
    text += next->content;
  }
  messages.erase(messages.begin() + 1, end);
}

}  // namespace

MarkedText render_with_one_system_turn(
    std::span<const ChatMessage> messages,
    const std::function<MarkedText(std::span<const ChatMessage>)>& render) {
  std::vector<ChatMessage> turns(messages.begin(), messages.end());
  for (ChatMessage& turn : turns) {
    if (is_system(turn)) turn.role = "system";
  }
  join_opening_system_messages(turns);
  try {
    return render(turns);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::BadInput || std::ranges::is_partitioned(turns, is_system)) throw;
  }
  std::stable_partition(turns.begin(), turns.end(), is_system);
  join_opening_system_messages(turns);
  return render(turns);
}

}  // namespace calrt
