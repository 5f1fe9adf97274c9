#include "bindings/c/request.h"

#include <cstddef>
#include <utility>

#include <nlohmann/json.hpp>

#include "bindings/c/boundary.h"
#include "json/json.h"
#include "support/fail.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

std::vector<Token> read_tokens(const calrt_token* first, std::size_t count, std::string_view name) {
  const auto tokens = array_of(first, count, name);
  return {tokens.begin(), tokens.end()};
}

ChatMessage read_message(const calrt_message& given) {
  ChatMessage message{.role = required_text(given.role, "a message's role"),
                      .content = text_or_empty(given.content),
                      .tool_call_id = text_or_empty(given.tool_call_id),
                      .name = text_or_empty(given.name),
                      .reasoning_content = text_or_empty(given.reasoning_content)};
  for (const calrt_tool_call& call :
       array_of(given.tool_calls, given.tool_call_count, "a message's tool_calls")) {
    message.tool_calls.push_back({text_or_empty(call.id),
                                  required_text(call.name, "a tool call's name"),
                                  required_text(call.arguments, "a tool call's arguments")});
  }
  return message;
}

/// The request's options, with its constraint among them.
std::string options_json(const calrt_request& given) {
  const JsonDocument document =
      JsonDocument::parse(given.options != nullptr ? given.options : "{}", "request->options");
  Json options = document.root().members().empty() ? Json::object() : document.root().value();
  for (const auto& [name, text] : {std::pair{"json_schema", given.json_schema},
                                   {"regex", given.regex},
                                   {"grammar", given.grammar}}) {
    if (text == nullptr) continue;
    if (const std::size_t at = find_invalid_utf8(text); at != std::string_view::npos) {
      fail(ErrorCode::BadInput, "request->{} is not UTF-8 at byte {}; convert it", name, at);
    }
    options[name] = text;
  }
  return dump_json(options);
}

GenerationRequest read_conversation(const calrt_request& given, const RequestReader& reader,
                                    ChatTurn turn) {
  std::vector<ChatMessage> messages;
  for (const auto& message : array_of(given.messages, given.message_count, "request->messages")) {
    messages.push_back(read_message(message));
  }
  turn.messages = messages;
  turn.options = {text_or_empty(given.tools), text_or_empty(given.template_variables)};
  const std::optional<ChatTemplate>& chat_template = reader.text.chat_template;
  if (!turn.options.tools.empty() && chat_template && !chat_template->uses_tools()) {
    fail(ErrorCode::Unsupported, "the model's chat template would ignore tools; leave them out");
  }
  // Such a program never had its strict tools enforced, and so never refused.
  if (turn.must_fit && predates_options(given)) {
    return reader.text.request_for_chat_within(messages, turn.options, reader.context_length);
  }
  if (given.max_new_tokens != 0 && given.max_new_tokens != CALRT_NONE) {
    turn.options.answer_tokens = given.max_new_tokens;
  }
  turn.separates_reasoning = given.stop_count == 0;
  return reader.chat(options_json(given), std::move(turn));
}

GenerationRequest read_prompt(const calrt_request& given, const RequestReader& reader,
                              ChatTurn turn) {
  const int prompts =
      (given.token_count != 0) + (given.text != nullptr) + (given.message_count != 0);
  if (prompts != 1) {
    fail(ErrorCode::InvalidArgument,
         "the request has {} prompts; give exactly one of tokens, text and messages", prompts);
  }
  if (given.message_count != 0) return read_conversation(given, reader, std::move(turn));
  if (given.tools != nullptr || given.template_variables != nullptr) {
    fail(ErrorCode::InvalidArgument, "tools and template_variables need a prompt of messages");
  }
  if (turn.rendering != nullptr) {
    fail(ErrorCode::InvalidArgument, "only a prompt of messages can be rendered");
  }
  const auto room = turn.must_fit ? std::optional(reader.context_length) : std::nullopt;
  return reader.completion(options_json(given),
                           given.text != nullptr
                               ? reader.text.request_for_text_within(given.text, room)
                               : reader.text.request_for_tokens(read_tokens(
                                     given.tokens, given.token_count, "request->tokens")));
}

SamplingOptions sampling_of(const calrt_sampling& given) {
  SamplingOptions options{.temperature = given.temperature,
                          .top_k = given.top_k,
                          .min_p = given.min_p,
                          .presence_penalty = given.presence_penalty,
                          .frequency_penalty = given.frequency_penalty};
  if (given.top_p != 0) options.top_p = given.top_p;
  if (given.repetition_penalty != 0) options.repetition_penalty = given.repetition_penalty;
  if (given.has_seed != 0) {
    options.seed = given.seed;
  } else if (given.seed != 0) {
    fail(ErrorCode::InvalidArgument, "sampling->seed would be ignored; set has_seed to 1");
  }
  for (const auto& entry :
       array_of(given.logit_bias, given.logit_bias_count, "sampling->logit_bias")) {
    options.logit_bias.push_back({entry.token, entry.bias});
  }
  return options;
}

}  // namespace

GenerationRequest read_request(const calrt_request* given, const RequestReader& reader,
                               ChatTurn turn) {
  const calrt_request asked = read_struct(&required(given, "request"), "request");
  SamplingOptions sampling = sampling_of(read_struct(asked.sampling, "request->sampling"));
  GenerationRequest request = read_prompt(asked, reader, std::move(turn));
  if (asked.sampling != nullptr) {
    sampling.logprobs = request.sampling.logprobs;
    request.sampling = std::move(sampling);
  }
  if (asked.stop_count != 0) request.stop.clear();
  for (const char* stop : array_of(asked.stop, asked.stop_count, "request->stop")) {
    request.stop.emplace_back(required_text(stop, "a stop string"));
  }
  if (asked.end_ids != nullptr || asked.end_id_count != 0) {
    request.end_ids = read_tokens(asked.end_ids, asked.end_id_count, "request->end_ids");
  }
  if (asked.max_new_tokens != 0) request.max_new_tokens = asked.max_new_tokens;
  if (asked.logprobs != 0) request.sampling.logprobs = count_or(asked.logprobs, 0);
  return request;
}

calrt_sampling to_c_sampling(const SamplingOptions& options) {
  return {.struct_size = sizeof(calrt_sampling),
          .temperature = options.temperature,
          .top_k = options.top_k,
          .top_p = options.top_p,
          .min_p = options.min_p,
          .repetition_penalty = options.repetition_penalty,
          .presence_penalty = options.presence_penalty,
          .frequency_penalty = options.frequency_penalty};
}

}  // namespace calrt::tools
