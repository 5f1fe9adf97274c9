#include "serve/openai/request.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "serve/openai/chat_request.h"
#include "serve/openai/generation_fields.h"
#include "serve/openai/request_fields.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

void read_reply_format(RequestFields& fields, ReplyFormat& format) {
  fields.read_flag("stream", format.stream);
  fields.read("stream_options", [&](const JsonField& options) {
    if (const auto usage = options.find("include_usage")) format.include_usage = usage->as_bool();
  });
  fields.read_flag("return_token_ids", format.token_ids);
}

GenerationRequest read_prompt(const JsonField& prompt, const ModelText& model,
                              std::uint32_t vocabulary,
                              std::optional<std::uint32_t> context_length) {
  if (!prompt.is_array()) return model.request_for_text(prompt.as_string(), context_length);
  std::vector<Token> tokens;
  for (const JsonField& id : prompt.elements()) tokens.push_back(id.as_uint32(0, vocabulary - 1));
  return model.request_for_tokens(std::move(tokens));
}

/// The API takes a list of prompts too, and some clients always send one.
JsonField only_prompt(const JsonField& prompt) {
  if (!prompt.is_array()) return prompt;
  const std::vector<JsonField> items = prompt.elements();
  if (items.empty() || !(items[0].is_string() || items[0].is_array())) return prompt;
  if (items.size() == 1) return items[0];
  prompt.fail("several prompts are not supported; send a request for each", ErrorCode::Unsupported);
}

GenerationRequest read_completion(RequestFields& fields, const ModelText& model,
                                  std::uint32_t vocabulary,
                                  std::optional<std::uint32_t> context_length,
                                  ReplyFormat& format) {
  GenerationRequest request;
  fields.require("prompt", [&](const JsonField& field) {
    request = read_prompt(only_prompt(field), model, vocabulary, context_length);
  });
  request.max_new_tokens = kDefaultCompletionTokens;
  fields.read("logprobs", [&](const JsonField& field) {
    if (field.is_bool() && !field.as_bool()) return;
    format.logprobs = true;
    request.sampling.logprobs = field.as_uint32(0, kMaxTopLogprobs);
  });
  return request;
}

}  // namespace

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
  request.generation =
      endpoint == Endpoint::Chat
          ? read_chat(fields, model, context_length, request.format)
          : read_completion(fields, model, vocabulary, context_length, request.format);
  read_sampling(fields, vocabulary, request.generation.sampling);
  read_stopping(fields, vocabulary, request.generation);
  fields.refuse_the_rest();
  return request;
} catch (const Error& error) {
  throw ApiError(error);
}

}  // namespace calrt::tools
