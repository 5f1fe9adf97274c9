#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/placement.h"
#include "text/chat/chat_forecast.h"

namespace calrt {

/// What to prefill in a free row once its device is idle.
struct WarmOrder {
  std::shared_ptr<const ChatForecast> chat;
  /// With it, the chat's next prompt. Without, only the opening that other chats share.
  std::optional<ChatMessage> reply;
  /// The row keeps passing from one chat with this opening to another.
  bool is_contended = false;
};

/// What an Engine knows of a KV row: what it holds, whose that is, and what is to be warmed in it.
class RowMemory {
 public:
  /// To a request with this history, and this chat if it is one.
  FreeRow::Holder holder_for(std::span<const Token> history, const ChatForecast* chat) const;

  /// A request has left the row.
  void remember(std::shared_ptr<const ChatForecast> chat, std::size_t prompt_length);
  void order_next_prompt(ChatMessage reply);
  /// Makes it a row that any chat with this one's opening may take.
  void order_opening(std::shared_ptr<const ChatForecast> chat);

  bool is_empty() const { return cached.empty() && !order && !is_warming; }
  /// Whether it is kept for this chat's opening, or for another chat that has the same.
  bool holds_opening_of(const ChatForecast& chat) const;
  bool holds_sibling_of(const ChatForecast& chat) const;

  std::vector<Token> cached;
  std::uint64_t last_used = 0;
  std::optional<WarmOrder> order;
  bool is_warming = false;
  bool is_for_anyone = false;  ///< It holds only an opening.

 private:
  std::shared_ptr<const ChatForecast> chat_;
  bool has_had_request_ = false;  ///< Of `chat_`.
  std::size_t prompt_length_ = 0;
  std::uint32_t changes_of_chat_ = 0;  ///< In a row, among chats with one opening.
};

}  // namespace calrt
