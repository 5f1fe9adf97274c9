#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/marked_text.h"

namespace calrt {

namespace jinja {
struct OutputWatch;
}

struct MessageStyle;
struct ReplySyntax;

/// A call that the assistant makes.
struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  ///< JSON text. The template gets it parsed where it parses.
};

/// One turn. The fields after `content` are undefined to the template while they are empty.
struct ChatMessage {
  std::string role;
  std::string content;
  std::vector<ToolCall> tool_calls;
  std::string tool_call_id;
  std::string name;
  std::string reasoning_content;
};

struct ChatOptions {
  std::string tools;      ///< A JSON array of tool definitions, or empty.
  std::string variables;  ///< A JSON object, such as {"enable_thinking": false}, or empty.
  bool add_generation_prompt = true;
  /// The prompt ends inside the last message, the assistant's, so that the model goes on with it.
  bool continue_final_message = false;
  /// ModelText::request_for_chat_within() drops the oldest turns that leave no room for the answer:
  /// many at a time, and the same ones while the conversation grows, so the KV stays useful.
  bool truncate_history = false;
  /// That room: a quarter of the context by default, and at most half.
  std::optional<std::uint32_t> answer_tokens;
};

/// A model's Jinja chat template. It is immutable, cheap to copy and safe to share among threads.
class ChatTemplate {
 public:
  /// Spellings by variable name, such as {"bos_token", "<s>"}.
  using SpecialTokens = std::map<std::string, std::string>;

  /// Reads chat_template.jinja, or else the template in tokenizer_config.json, with the folder's
  /// special tokens. Empty if the folder has no template. Throws as parse() does.
  static std::optional<ChatTemplate> load(const std::filesystem::path& folder);

  /// `name` stands for the source in messages. Throws BadInput, Unsupported or LimitExceeded, with
  /// the line.
  static ChatTemplate parse(std::string_view source, std::string name = "chat template",
                            SpecialTokens special_tokens = {});

  /// The prompt, with every byte that came from `messages` or `options` marked.
  /// Throws BadInput if the options are malformed or the template rejects the conversation,
  /// Unsupported if it uses something that is not implemented, and LimitExceeded if it runs too
  /// long or makes too much.
  MarkedText render(std::span<const ChatMessage> messages, const ChatOptions& options = {}) const;

  /// Whether the template reads `tools`. One that does not would silently ignore them.
  bool uses_tools() const;

 private:
  friend class ModelText;
  struct Parts;
  explicit ChatTemplate(std::shared_ptr<const Parts> parts);
  MarkedText render_watched(std::span<const ChatMessage> messages, const ChatOptions& options,
                            const jinja::OutputWatch& watch, MessageStyle style) const;

  /// Warns, once, if calls are expected and their format is a guess.
  const ReplySyntax& reply_syntax(bool expects_calls) const;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace calrt
