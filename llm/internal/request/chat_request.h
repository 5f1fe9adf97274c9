#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/model_text.h"
#include "calrt/llm/tool_constraint.h"
#include "request/messages.h"
#include "request/request_fields.h"

namespace calrt {

/// What is asked of a chat's next turn, in the words of either route that gives one.
struct ChatTurn {
  std::string_view messages_field;  ///< Empty if they are given as `messages`.
  std::function<std::vector<ChatMessage>(const JsonField&)> read_messages;
  ChatOptions options;  ///< Tools and variables that are here already win over the fields'.
  std::string effort;   ///< Of reasoning; empty if none is given.
  ToolChoice tool_choice;
  std::optional<Constraint> answer;
  std::span<const ChatMessage> messages;
  bool separates_reasoning = false;  ///< Where read_chat() finds no `reasoning_format`.
  bool must_fit = true;              ///< If not, the context counts only for `truncate_history`.
  std::string* rendering = nullptr;  ///< Is given the text of all of `messages`.
};

std::string read_effort(const JsonField& field);

/// What a `response_format` or a `text.format` holds the answer to.
std::optional<Constraint> read_answer_format(const JsonField& format, Nesting nesting);

/// Compiles any constraint of a request that has been read, and lays a fault to `tools` or to
/// `answer_field`. It can take seconds, so hold no lock.
void compile_constraint(const GenerationRequest& request, std::string answer_field);

/// Reads `tools` and `tool_choice`.
void read_tool_fields(RequestFields& fields, const ModelText& model, Nesting nesting,
                      ChatTurn& turn);

/// Reads the messages and the fields that both routes spell alike, and renders the prompt.
GenerationRequest request_for_turn(RequestFields& fields, const ChatTurn& turn,
                                   const ModelText& model,
                                   std::optional<std::uint32_t> context_length);

/// Reads what is particular to /v1/chat/completions into `turn`, and renders the prompt.
GenerationRequest read_chat(RequestFields& fields, const ModelText& model,
                            std::optional<std::uint32_t> context_length, ChatTurn& turn);

}  // namespace calrt
