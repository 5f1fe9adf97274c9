#include "serve/openai/request.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "request/chat_request.h"
#include "request/generation_fields.h"
#include "request/request_fields.h"
#include "serve/openai/api_error.h"
#include "serve/openai/completion_request.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// Large and odd, so that no choice repeats that of a nearby seed.
constexpr std::uint64_t kSeedStepPerChoice = 0xD1B54A32D192ED03U;

void read_reply_format(RequestFields& fields, ReplyFormat& format) {
  fields.read_flag("stream", format.stream);
  fields.read("stream_options", [&](const JsonField& options) {
    if (const auto usage = options.find("include_usage")) format.include_usage = usage->as_bool();
  });
  fields.read_flag("return_token_ids", format.token_ids);
  fields.read("n", [&](const JsonField& field) {
    format.choices_per_prompt = field.as_uint32(1, kMaxChoices);
  });
}

GenerationRequest read_chat_completion(RequestFields& fields, const ModelText& model,
                                       std::optional<std::uint32_t> context_length,
                                       ReplyFormat& format) {
  ChatTurn turn{.messages_field = "messages",
                .read_messages = read_messages,
                .separates_reasoning = format.separate_reasoning};
  GenerationRequest request = read_chat(fields, model, context_length, turn);
  if (turn.options.truncate_history) format.dropped_messages = request.dropped_messages;
  format.separate_reasoning = request.reply.separate_reasoning;
  format.logprobs = request.sampling.logprobs.has_value();
  return request;
}

/// One choice is bounded by the context alone.
void limit_logprobs(const ApiRequest& request, std::optional<std::uint32_t> context_length) {
  const GenerationRequest& generation = request.generation;
  const std::size_t choices = request.format.choices();
  if (!generation.sampling.logprobs || choices == 1) return;
  const std::size_t most = kMaxListedTokens / (choices * (1 + *generation.sampling.logprobs));
  if (generation.max_new_tokens.value_or(UINT32_MAX) <= most ||
      context_length.value_or(UINT32_MAX) <= most) {
    return;
  }
  throw ApiError(400, "limit_exceeded",
                 fmt::format("{} choices could have log-probabilities for more than {} tokens and "
                             "alternatives; set max_tokens to {} or less, or ask for fewer",
                             choices, kMaxListedTokens, most),
                 "max_tokens");
}

}  // namespace

GenerationRequest ApiRequest::generation_for(std::size_t choice) const {
  GenerationRequest request = generation;
  if (choice == 0) return request;
  const std::size_t prompt = choice / format.choices_per_prompt;
  if (prompt > 0) request.prompt = later_prompts[prompt - 1];
  if (auto& seed = request.sampling.seed)
    *seed += choice % format.choices_per_prompt * kSeedStepPerChoice;
  request.reply.call_id_prefix += fmt::format("c{}x", choice);
  // Only one of a chat's replies can go on, so the others are not prefilled ahead.
  request.forecast.reset();
  return request;
}

ApiRequest parse_request(Endpoint endpoint, std::string_view body, const ModelText& model,
                         std::uint32_t vocabulary, std::optional<std::uint32_t> context_length,
                         bool separates_reasoning) try {
  const JsonDocument document = JsonDocument::parse(body, "request");
  RequestFields fields(document.root());
  ApiRequest request{
      .format = {.endpoint = endpoint,
                 .separate_reasoning = separates_reasoning && endpoint == Endpoint::Chat}};
  read_reply_format(fields, request.format);
  if (!model.tokenizer) request.format.token_ids = true;
  if (endpoint == Endpoint::Chat) {
    request.generation = read_chat_completion(fields, model, context_length, request.format);
  } else {
    read_completion(fields, model, vocabulary, context_length, request);
  }
  read_sampling(fields, vocabulary, request.generation.sampling);
  read_stopping(fields, vocabulary, request.generation);
  fields.refuse_the_rest();
  limit_logprobs(request, context_length);
  return request;
} catch (const Error& error) {
  throw ApiError(error);
}

}  // namespace calrt::tools
