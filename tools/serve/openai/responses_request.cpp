#include "serve/openai/responses_request.h"

#include <nlohmann/json.hpp>

#include "request/chat_request.h"
#include "request/generation_fields.h"
#include "serve/openai/api_error.h"
#include "serve/openai/responses_input.h"

namespace calrt::tools {
namespace {

/// The fields that a response repeats, each with its value where the request has none.
constexpr std::string_view kRepeatedFields = R"({
  "instructions": null, "max_output_tokens": null, "metadata": {}, "parallel_tool_calls": true,
  "reasoning": null, "temperature": null, "text": {"format": {"type": "text"}},
  "tool_choice": "auto", "tools": [], "top_p": null, "truncation": "disabled"
})";

std::string repeated_fields(const JsonField& request) {
  Json settings = Json::parse(kRepeatedFields);
  for (const auto& setting : settings.items()) {
    if (const auto given = request.find(setting.key())) setting.value() = given->value();
  }
  return dump_json(settings);
}

void refuse_stored_state(RequestFields& fields) {
  for (const std::string_view name :
       {"previous_response_id", "conversation", "prompt", "background"}) {
    fields.read(name, [](const JsonField& field) {
      if (field.is_bool() && !field.as_bool()) return;
      field.fail("the server stores nothing; leave this out, and send the whole history as input",
                 ErrorCode::Unsupported);
    });
  }
}

void read_output_options(RequestFields& fields, ChatTurn& turn) {
  fields.read("max_output_tokens", [&](const JsonField& field) {
    turn.options.answer_tokens = read_token_count(field);
  });
  fields.read("truncation", [&](const JsonField& field) {
    turn.options.truncate_history = read_one_of(field, {"auto", "disabled"}) == "auto";
  });
  fields.read("reasoning", [&](const JsonField& field) {
    if (const auto effort = field.find("effort")) turn.effort = read_effort(*effort);
  });
  fields.read("text", [&](const JsonField& field) {
    // Only a hint, which openai-agents sends unasked.
    if (const auto verbosity = field.find("verbosity")) {
      read_one_of(*verbosity, {"low", "medium", "high"});
    }
    if (const auto format = field.find("format")) {
      turn.answer = read_answer_format(*format, Nesting::Flat);
    }
  });
  // A thought is given in the clear, which serves a client that wants it only to send it back.
  fields.read("include", [](const JsonField& field) {
    for (const JsonField& each : field.elements()) {
      read_one_of(each, {"reasoning.encrypted_content"});
    }
  });
  fields.read("top_logprobs", [](const JsonField& field) {
    if (field.as_uint64() == 0) return;
    field.fail("this route gives none; use /v1/chat/completions", ErrorCode::Unsupported);
  });
  fields.read("stream_options", [](const JsonField& field) { field.members(); });
}

}  // namespace

ResponsesRequest parse_responses_request(std::string_view body, const ModelText& model,
                                         std::uint32_t vocabulary,
                                         std::optional<std::uint32_t> context_length) try {
  const JsonDocument document = JsonDocument::parse(body, "request");
  RequestFields fields(document.root());
  refuse_stored_state(fields);
  std::string instructions;
  fields.read("instructions", [&](const JsonField& field) { instructions = field.as_string(); });
  ChatTurn turn{.messages_field = "input", .read_messages = [&](const JsonField& input) {
                  std::vector<ChatMessage> messages = read_input(input);
                  if (!instructions.empty()) {
                    messages.insert(messages.begin(), {.role = "system", .content = instructions});
                  }
                  return messages;
                }};
  read_tool_fields(fields, model, Nesting::Flat, turn);
  read_output_options(fields, turn);

  ResponsesRequest request{.generation = request_for_turn(fields, turn, model, context_length)};
  request.generation.reply.separate_reasoning = true;
  read_sampling(fields, vocabulary, request.generation.sampling);
  read_stopping(fields, vocabulary, request.generation);
  if (turn.options.answer_tokens) request.generation.max_new_tokens = turn.options.answer_tokens;
  fields.read_flag("stream", request.stream);
  fields.refuse_the_rest();
  request.settings = repeated_fields(document.root());
  return request;
} catch (const Error& error) {
  throw ApiError(error);
}

}  // namespace calrt::tools
