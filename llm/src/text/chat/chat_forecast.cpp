#include "text/chat/chat_forecast.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "text/chat/system_turn.h"

namespace calrt {
namespace {

/// A message's first character may join the token before it, and one wrong token at the end makes
/// a KV row useless where that cannot be rewound. So these begin in ways that join differently.
constexpr std::array<std::string_view, 3> kProbeMessages = {"A", "\n1", "."};

constexpr std::size_t kHeldBytesPerToken = 32;
constexpr std::size_t kHeldBytesAtLeast = std::size_t{1} << 20;

std::size_t key_after(std::size_t key, std::string_view text) {
  return (key ^ std::hash<std::string_view>()(text)) * 0x9E3779B97F4A7C15U + 1;
}

}  // namespace

ChatForecast::ChatForecast(ModelText model, std::span<const ChatMessage> messages,
                           ChatOptions options, std::optional<std::uint32_t> context_length)
    : model_(std::move(model)),
      messages_(messages.begin(), messages.end()),
      options_(std::move(options)),
      context_length_(context_length),
      keys_{key_after(key_after(0, options_.tools), options_.variables)} {
  for (const ChatMessage& message : messages_) {
    if (is_system(message) && &message == &messages_[opening_messages_]) {
      keys_[0] = key_after(keys_[0], message.content);
      ++opening_messages_;
    } else if (message.role != "assistant") {
      keys_.push_back(key_after(keys_.back(), message.content));
    }
  }
}

bool ChatForecast::can_hold(std::span<const ChatMessage> messages, const ChatOptions& options,
                            std::optional<std::uint32_t> context_length) {
  if (!context_length) return true;
  std::size_t bytes = options.tools.size() + options.variables.size();
  for (const ChatMessage& message : messages) {
    bytes += sizeof message + message.role.size() + message.content.size() + message.name.size() +
             message.tool_call_id.size() + message.reasoning_content.size();
    for (const ToolCall& call : message.tool_calls) {
      bytes += sizeof call + call.id.size() + call.name.size() + call.arguments.size();
    }
  }
  return bytes <= std::max(kHeldBytesAtLeast, kHeldBytesPerToken * *context_length);
}

bool ChatForecast::continues(const ChatForecast& earlier) const {
  const std::size_t last = earlier.keys_.size() - 1;
  return last < keys_.size() && keys_[last] == earlier.keys_[last];
}

bool ChatForecast::drops_thoughts() const {
  const auto has_calls = [](const ChatMessage& message) { return !message.tool_calls.empty(); };
  const auto has_thought = [](const ChatMessage& message) {
    return !message.reasoning_content.empty();
  };
  return std::ranges::any_of(messages_, has_calls) && std::ranges::none_of(messages_, has_thought);
}

std::vector<Token> ChatForecast::next_prompt(ChatMessage reply) const {
  if (drops_thoughts()) reply.reasoning_content.clear();
  std::vector<ChatMessage> messages = messages_;
  messages.push_back(reply);
  const std::size_t open = messages.size();
  for (const ToolCall& call : reply.tool_calls) {
    messages.push_back({.role = "tool", .tool_call_id = call.id});
  }
  if (reply.tool_calls.empty()) messages.push_back({.role = "user"});
  return common_start(std::move(messages), open);
}

std::vector<Token> ChatForecast::opening() const {
  std::vector messages(messages_.begin(), messages_.begin() + opening_messages_);
  messages.push_back({.role = "user"});
  return common_start(std::move(messages), opening_messages_);
}

std::vector<Token> ChatForecast::common_start(std::vector<ChatMessage> messages,
                                              std::size_t open) const try {
  std::optional<std::vector<Token>> common;
  for (const std::string_view probe : kProbeMessages) {
    messages[open].content = probe;
    const auto prompt = model_.request_for_chat_within(messages, options_, context_length_).prompt;
    if (!common) common = prompt;
    common->erase(std::ranges::mismatch(*common, prompt).in1, common->end());
  }
  return *common;
} catch (const Error&) {
  return {};
}

}  // namespace calrt
