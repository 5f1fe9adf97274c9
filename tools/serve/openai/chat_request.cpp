#include "serve/openai/chat_request.h"

#include <nlohmann/json.hpp>

#include "serve/openai/generation_fields.h"
#include "serve/openai/messages.h"

namespace calrt::tools {
namespace {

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

}  // namespace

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

}  // namespace calrt::tools
