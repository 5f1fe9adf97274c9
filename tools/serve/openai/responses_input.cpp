#include "serve/openai/responses_input.h"

#include <string>
#include <utility>

#include "request/generation_fields.h"
#include "request/messages.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// An assistant's turn comes as several items: its thought, its words and each call.
class InputReader {
 public:
  void read(const JsonField& item) {
    const auto given = item.find("type");
    const std::string type = given ? given->as_string() : "message";
    if (type == "message") {
      read_words(item);
    } else if (type == "reasoning") {
      const auto content = item.find("content");
      thought_ = content ? read_content(*content) : "";
    } else if (type == "function_call") {
      assistant_turn(true).tool_calls.push_back({.id = item.at("call_id").as_string(),
                                                 .name = item.at("name").as_string(),
                                                 .arguments = item.at("arguments").as_string()});
    } else if (type == "function_call_output") {
      add({.role = "tool",
           .content = read_content(item.at("output")),
           .tool_call_id = item.at("call_id").as_string()});
    } else {
      item.fail("an item of type " + quote(type) +
                    " is not supported; send message, reasoning, function_call and "
                    "function_call_output items, each in full",
                ErrorCode::Unsupported);
    }
  }

  std::vector<ChatMessage> take() { return std::move(messages_); }

 private:
  void read_words(const JsonField& item) {
    const std::string role =
        read_one_of(item.at("role"), {"system", "developer", "user", "assistant"});
    std::string content = read_content(item.at("content"));
    if (role != "assistant") return add({.role = role, .content = std::move(content)});
    assistant_turn(false).content = std::move(content);
  }

  ChatMessage& assistant_turn(bool is_for_call) {
    const bool goes_on = thought_.empty() && !messages_.empty() &&
                         messages_.back().role == "assistant" &&
                         (is_for_call || messages_.back().content.empty());
    if (!goes_on) add({.role = "assistant", .reasoning_content = thought_});
    return messages_.back();
  }

  void add(ChatMessage message) {
    messages_.push_back(std::move(message));
    thought_.clear();
  }

  std::vector<ChatMessage> messages_;
  std::string thought_;  ///< Waits for the turn that it led to.
};

}  // namespace

std::vector<ChatMessage> read_input(const JsonField& input) {
  if (!input.is_array()) return {{.role = "user", .content = input.as_string()}};
  InputReader reader;
  for (const JsonField& item : input.elements()) reader.read(item);
  std::vector<ChatMessage> messages = reader.take();
  if (messages.empty()) input.fail("the list has no message; give at least one");
  return messages;
}

}  // namespace calrt::tools
