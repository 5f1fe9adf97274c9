#include "serve/openai/request.h"

#include <algorithm>
#include <initializer_list>
#include <limits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "serve/openai/messages.h"
#include "serve/openai/request_fields.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

std::uint32_t read_token_count(const JsonField& field) {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(field.as_uint64(), std::numeric_limits<std::uint32_t>::max()));
}

std::vector<LogitBias> read_logit_bias(const JsonField& field, std::uint32_t vocabulary) {
  std::vector<LogitBias> biases;
  for (const auto& [key, bias] : field.members()) {
    const auto token = parse_unsigned(key);
    if (!token || *token >= vocabulary) {
      field.fail(fmt::format("the key {} is not a token id below {}", quote(key), vocabulary));
    }
    biases.push_back({static_cast<Token>(*token), real_between(bias, -100, 100)});
  }
  return biases;
}

void read_sampling(RequestFields& fields, std::uint32_t vocabulary, SamplingOptions& sampling) {
  fields.read_real("temperature", sampling.temperature, 0, 2);
  fields.read_real("top_p", sampling.top_p, 0, 1);
  fields.read_real("min_p", sampling.min_p, 0, 1);
  fields.read_real("presence_penalty", sampling.presence_penalty, -2, 2);
  fields.read_real("frequency_penalty", sampling.frequency_penalty, -2, 2);
  fields.read_real("repetition_penalty", sampling.repetition_penalty, 0.01, 100);
  fields.read("top_k", [&](const JsonField& field) {
    sampling.top_k = field.as_number() == -1 ? 0 : read_token_count(field);
  });
  fields.read("seed", [&](const JsonField& field) {
    sampling.seed =
        field.as_number() < 0 ? static_cast<std::uint64_t>(field.as_int64()) : field.as_uint64();
  });
  fields.read("logit_bias", [&](const JsonField& field) {
    sampling.logit_bias = read_logit_bias(field, vocabulary);
  });
}

void read_max_tokens(RequestFields& fields, std::optional<std::uint32_t>& most) {
  for (const std::string_view name : {"max_tokens", "max_completion_tokens"}) {
    fields.read(name, [&](const JsonField& field) { most = read_token_count(field); });
  }
}

void read_stopping(RequestFields& fields, std::uint32_t vocabulary, GenerationRequest& request) {
  read_max_tokens(fields, request.max_new_tokens);
  fields.read("stop", [&](const JsonField& field) {
    for (const JsonField& stop : field.is_array() ? field.elements() : std::vector{field}) {
      if (!stop.as_string().empty()) request.stop.push_back(stop.as_string());
    }
  });
  fields.read("ignore_eos", [&](const JsonField& field) {
    if (field.as_bool()) request.end_ids.clear();
  });
  fields.read("stop_token_ids", [&](const JsonField& field) {
    std::vector<Token>& ids = request.end_ids;
    for (const JsonField& id : field.elements()) ids.push_back(id.as_uint32(0, vocabulary - 1));
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  });
}

void read_reply_format(RequestFields& fields, ReplyFormat& format) {
  fields.read_flag("stream", format.stream);
  fields.read("stream_options", [&](const JsonField& options) {
    if (const auto usage = options.find("include_usage")) format.include_usage = usage->as_bool();
  });
  fields.read_flag("return_token_ids", format.token_ids);
}

const std::string& read_one_of(const JsonField& field, std::initializer_list<std::string> names) {
  if (std::ranges::count(names, field.as_string()) == 0) {
    field.fail(fmt::format("expected one of {}, found {}", join(names), quote(field.as_string())));
  }
  return field.as_string();
}

/// The template's variables, as ChatOptions takes them. The client's own win.
std::string read_template_variables(RequestFields& fields, bool& forbids_thought) {
  Json variables = Json::object();
  fields.read("chat_template_kwargs", [&](const JsonField& field) {
    if (!field.members().empty()) variables = field.value();
  });
  fields.read("reasoning_effort", [&](const JsonField& field) {
    const std::string& effort =
        read_one_of(field, {"none", "minimal", "low", "medium", "high", "xhigh", "max"});
    forbids_thought =
        variables.emplace("enable_thinking", effort != "none").second && effort == "none";
    if (effort != "none") variables.emplace("reasoning_effort", effort);
  });
  return variables.empty() ? "" : dump_json(variables);
}

void read_reply_options(RequestFields& fields, ReplyOptions& reply, ReplyFormat& format) {
  fields.read_flag("parallel_tool_calls", reply.parallel_tool_calls);
  fields.read("reasoning_format", [&](const JsonField& field) {
    format.separate_reasoning = read_one_of(field, {"inline", "separate"}) == "separate";
  });
  reply.separate_reasoning = format.separate_reasoning;
  fields.read("thinking_budget", [&](const JsonField& field) {
    if (field.as_number() != -1) reply.thinking_budget = read_token_count(field);
  });
}

ChatOptions read_chat_options(RequestFields& fields, const ModelText& model) {
  bool may_call = true;
  fields.read("tool_choice", [&](const JsonField& field) {
    if (!field.is_string() || (field.as_string() != "auto" && field.as_string() != "none")) {
      field.fail(R"(a call cannot be forced; use "auto" or "none")", ErrorCode::Unsupported);
    }
    may_call = field.as_string() == "auto";
  });
  ChatOptions options;
  fields.read("tools", [&](const JsonField& field) {
    if (std::string tools = read_tools(field); may_call) options.tools = std::move(tools);
    if (!options.tools.empty() && model.chat_template && !model.chat_template->uses_tools()) {
      field.fail("the model's chat template has no place for tools; leave them out",
                 ErrorCode::Unsupported);
    }
  });
  fields.read_flag("add_generation_prompt", options.add_generation_prompt);
  fields.read_flag("continue_final_message", options.continue_final_message);
  fields.read_flag("truncate_history", options.truncate_history);
  read_max_tokens(fields, options.answer_tokens);
  return options;
}

GenerationRequest read_chat(RequestFields& fields, const ModelText& model,
                            std::optional<std::uint32_t> context_length, ReplyFormat& format) {
  ChatOptions options = read_chat_options(fields, model);
  bool forbids_thought = false;
  options.variables = read_template_variables(fields, forbids_thought);
  GenerationRequest request;
  fields.require("messages", [&](const JsonField& field) {
    request = model.request_for_chat(read_messages(field), options, context_length);
  });
  if (options.truncate_history) format.dropped_messages = request.dropped_messages;
  // Some templates open a thought whatever they are told.
  if (forbids_thought) request.reply.thinking_budget = 0;
  read_reply_options(fields, request.reply, format);
  fields.read_flag("logprobs", format.logprobs);
  if (format.logprobs) request.sampling.logprobs = 0;
  fields.read("top_logprobs", [&](const JsonField& field) {
    const std::uint32_t count = field.as_uint32(0, kMaxTopLogprobs);
    if (count == 0) return;
    if (!format.logprobs) field.fail("this needs logprobs to be true");
    request.sampling.logprobs = count;
  });
  return request;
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
