#include "request/chat_request.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "request/generation_fields.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kInRequest = "request: ";

/// The template's variables, as ChatOptions takes them. The client's own win.
std::string read_template_variables(RequestFields& fields, const ChatTurn& turn,
                                    bool& forbids_thought) {
  const std::string& effort = turn.effort;
  Json variables = Json::object();
  fields.read("chat_template_kwargs", [&](const JsonField& field) {
    if (!field.members().empty()) variables = field.value();
  });
  if (!trim(turn.options.variables).empty()) {
    const JsonDocument given = JsonDocument::parse(turn.options.variables, "template variables");
    if (!given.root().members().empty()) variables.update(given.root().value());
  }
  if (!effort.empty()) {
    forbids_thought =
        variables.emplace("enable_thinking", effort != "none").second && effort == "none";
    if (effort != "none") variables.emplace("reasoning_effort", effort);
  }
  return variables.empty() ? "" : dump_json(variables);
}

std::optional<Constraint> constraint_of_turn(const ChatTurn& turn, const ReplyOptions& reply) try {
  return constraint_for_tools(reply, turn.tool_choice, turn.answer);
} catch (const Error& error) {
  throw FieldError(error, error.code() == ErrorCode::InvalidArgument ? "tool_choice" : "tools");
}

}  // namespace

std::string read_effort(const JsonField& field) {
  return read_one_of(field, {"none", "minimal", "low", "medium", "high", "xhigh", "max"});
}

std::optional<Constraint> read_answer_format(const JsonField& format, Nesting nesting) {
  const std::string type = read_one_of(format.at("type"), {"text", "json_object", "json_schema"});
  if (type == "text") return {};
  std::string schema = R"({"type": "object"})";
  SchemaOptions options;
  if (type == "json_schema") {
    const JsonField details = details_of(format, type, nesting);
    const JsonField given = details.at("schema");
    schema = dump_json(given.value());
    options.source = std::string(kInRequest) + given.path();
    if (const auto strict = details.find("strict")) options.strict = strict->as_bool();
  }
  return Constraint::json_schema(std::move(schema), std::move(options));
}

void compile_constraint(const GenerationRequest& request, std::string answer_field) try {
  if (request.constraint) request.constraint->check();
} catch (const Error& error) {
  if (error.code() == ErrorCode::QueueFull) throw;
  const bool is_of_answer =
      request.reply.tools.empty() || std::string_view(error.what()).starts_with(kInRequest);
  throw FieldError(error, is_of_answer ? std::move(answer_field) : "tools");
}

void read_tool_fields(RequestFields& fields, const ModelText& model, Nesting nesting,
                      ChatTurn& turn) {
  bool may_call = true;
  fields.read("tool_choice", [&](const JsonField& field) {
    if (field.is_string()) {
      const std::string& mode = read_one_of(field, {"auto", "none", "required"});
      may_call = mode != "none";
      turn.tool_choice.required = mode == "required";
      return;
    }
    read_one_of(field.at("type"), {"function"});
    const JsonField name = details_of(field, "function", nesting).at("name");
    if (name.as_string().empty()) name.fail("the name is empty");
    turn.tool_choice = {.required = true, .name = name.as_string()};
  });
  if (!may_call) turn.options.tools.clear();
  fields.read("tools", [&](const JsonField& field) {
    if (std::string tools = read_tools(field, nesting); may_call && turn.options.tools.empty()) {
      turn.options.tools = std::move(tools);
    }
    if (!turn.options.tools.empty() && model.chat_template && !model.chat_template->uses_tools()) {
      field.fail("the model's chat template has no place for tools; leave them out",
                 ErrorCode::Unsupported);
    }
  });
}

GenerationRequest request_for_turn(RequestFields& fields, const ChatTurn& turn,
                                   const ModelText& model,
                                   std::optional<std::uint32_t> context_length) {
  ChatOptions options = turn.options;
  bool forbids_thought = false;
  options.variables = read_template_variables(fields, turn, forbids_thought);
  if (!turn.must_fit && !options.truncate_history) context_length.reset();
  GenerationRequest request;
  if (turn.messages_field.empty()) {
    if (turn.rendering != nullptr) *turn.rendering = model.render_chat(turn.messages, options).text;
    request = model.request_for_chat_within(turn.messages, options, context_length);
  } else {
    fields.require(turn.messages_field, [&](const JsonField& field) {
      request = model.request_for_chat_within(turn.read_messages(field), options, context_length);
    });
  }
  // Some templates open a thought whatever they are told.
  if (forbids_thought) request.reply.thinking_budget = 0;
  fields.read("thinking_budget", [&](const JsonField& field) {
    if (field.as_number() != -1) request.reply.thinking_budget = read_token_count(field);
  });
  fields.read_flag("parallel_tool_calls", request.reply.parallel_tool_calls);
  request.constraint = constraint_of_turn(turn, request.reply);
  return request;
}

GenerationRequest read_chat(RequestFields& fields, const ModelText& model,
                            std::optional<std::uint32_t> context_length, ChatTurn& turn) {
  read_tool_fields(fields, model, Nesting::ByType, turn);
  fields.read("response_format", [&](const JsonField& field) {
    turn.answer = read_answer_format(field, Nesting::ByType);
  });
  fields.read_flag("add_generation_prompt", turn.options.add_generation_prompt);
  fields.read_flag("continue_final_message", turn.options.continue_final_message);
  fields.read_flag("truncate_history", turn.options.truncate_history);
  read_max_tokens(fields, turn.options.answer_tokens);
  fields.read("reasoning_effort",
              [&](const JsonField& field) { turn.effort = read_effort(field); });

  GenerationRequest request = request_for_turn(fields, turn, model, context_length);
  fields.read("reasoning_format", [&](const JsonField& field) {
    turn.separates_reasoning = read_one_of(field, {"inline", "separate"}) == "separate";
  });
  request.reply.separate_reasoning = turn.separates_reasoning || request.constraint;
  read_logprobs(fields, request.sampling);
  return request;
}

}  // namespace calrt
