#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "calrt/llm/model_text.h"

namespace calrt {

/// What one turn of a chat says about the prompts to come. A forecast is the tokens that renderings
/// with different next messages have in common, so it holds for any template. It is empty where the
/// template rejects those, or they do not fit.
class ChatForecast {
 public:
  ChatForecast(ModelText model, std::span<const ChatMessage> messages, ChatOptions options,
               std::optional<std::uint32_t> context_length);

  /// Whether a copy of these is small enough to wait in a queue, and to be rendered on a device's
  /// thread. A prompt is no measure of that: truncation and templates leave out any amount.
  static bool can_hold(std::span<const ChatMessage> messages, const ChatOptions& options,
                       std::optional<std::uint32_t> context_length);

  /// How the prompt will begin that follows `reply` with a user's message, or its calls' results.
  std::vector<Token> next_prompt(ChatMessage reply) const;
  /// How the first prompt of any chat with this system prompt and these tools begins.
  std::vector<Token> opening() const;

  /// Whether this chat has all that was said to the model in `earlier`. What the model said does
  /// not count, since clients and templates rewrite that.
  bool continues(const ChatForecast& earlier) const;
  bool shares_opening_with(const ChatForecast& other) const { return keys_[0] == other.keys_[0]; }

 private:
  /// Whether the client has sent earlier calls back without the thoughts that led to them.
  bool drops_thoughts() const;
  /// Of `messages`, whatever the content of the one at `open` is.
  std::vector<Token> common_start(std::vector<ChatMessage> messages, std::size_t open) const;

  ModelText model_;
  std::vector<ChatMessage> messages_;
  ChatOptions options_;
  std::optional<std::uint32_t> context_length_;
  std::size_t opening_messages_ = 0;
  /// A hash of the opening, and then of all up to each later message that is not the model's.
  std::vector<std::size_t> keys_;
};

}  // namespace calrt
