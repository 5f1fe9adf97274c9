#include "engine/row_memory.h"

#include <algorithm>
#include <utility>

namespace calrt {
namespace {

/// One change is a person who starts a new chat.
constexpr std::uint32_t kChangesForContention = 2;

}  // namespace

FreeRow::Holder RowMemory::holder_for(std::span<const Token> history,
                                      const ChatForecast* chat) const {
  using enum FreeRow::Holder;
  const bool are_chats = chat != nullptr && chat_ && has_had_request_;
  if (are_chats && chat->continues(*chat_)) return Same;
  if (is_for_anyone || is_empty()) return Nobody;
  if (are_chats) return Other;
  // Plain tokens go on from a conversation if they have the whole of its last prompt.
  const auto shared = std::ranges::mismatch(cached, history).in1 - cached.begin();
  return shared > 0 && std::cmp_greater_equal(shared, std::min(prompt_length_, cached.size()))
             ? Same
             : Other;
}

void RowMemory::remember(std::shared_ptr<const ChatForecast> chat, std::size_t prompt_length) {
  changes_of_chat_ = chat && holds_sibling_of(*chat) ? changes_of_chat_ + 1 : 0;
  chat_ = std::move(chat);
  has_had_request_ = true;
  prompt_length_ = prompt_length;
  is_for_anyone = false;
}

void RowMemory::order_next_prompt(ChatMessage reply) {
  order = {chat_, std::move(reply), changes_of_chat_ >= kChangesForContention};
}

void RowMemory::order_opening(std::shared_ptr<const ChatForecast> chat) {
  chat_ = std::move(chat);
  has_had_request_ = false;
  is_for_anyone = true;
  order = {chat_};
}

bool RowMemory::holds_opening_of(const ChatForecast& chat) const {
  return is_for_anyone && !is_empty() && chat.shares_opening_with(*chat_);
}

bool RowMemory::holds_sibling_of(const ChatForecast& chat) const {
  return chat_ && has_had_request_ && chat.shares_opening_with(*chat_) && !chat.continues(*chat_);
}

}  // namespace calrt
