#include "bindings/c/request.h"

#include "bindings/c/boundary.h"
#include "support/fail.h"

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

GenerationRequest read_chat(const calrt_request& given, const ModelText& model,
                            std::uint32_t context_length) {
  std::vector<ChatMessage> messages;
  for (const auto& message : array_of(given.messages, given.message_count, "request->messages")) {
    messages.push_back(read_message(message));
  }
  const ChatOptions options{text_or_empty(given.tools), text_or_empty(given.template_variables)};
  if (!options.tools.empty() && model.chat_template && !model.chat_template->uses_tools()) {
    fail(ErrorCode::Unsupported, "the model's chat template would ignore tools; leave them out");
  }
  return model.request_for_chat(messages, options, context_length);
}

GenerationRequest read_prompt(const calrt_request& given, const ModelText& model,
                              std::uint32_t context_length) {
  const int prompts =
      (given.token_count != 0) + (given.text != nullptr) + (given.message_count != 0);
  if (prompts != 1) {
    fail(ErrorCode::InvalidArgument,
         "the request has {} prompts; give exactly one of tokens, text and messages", prompts);
  }
  if (given.message_count != 0) return read_chat(given, model, context_length);
  if (given.tools != nullptr || given.template_variables != nullptr) {
    fail(ErrorCode::InvalidArgument, "tools and template_variables need a prompt of messages");
  }
  if (given.text != nullptr) return model.request_for_text(given.text, context_length);
  return model.request_for_tokens(read_tokens(given.tokens, given.token_count, "request->tokens"));
}

SamplingOptions read_sampling(const calrt_sampling& given) {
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

GenerationRequest read_request(const calrt_request* given, const ModelText& model,
                               std::uint32_t context_length) {
  const calrt_request asked = read_struct(&required(given, "request"), "request");
  GenerationRequest request = read_prompt(asked, model, context_length);
  if (asked.sampling != nullptr) {
    request.sampling = read_sampling(read_struct(asked.sampling, "sampling"));
  }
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
