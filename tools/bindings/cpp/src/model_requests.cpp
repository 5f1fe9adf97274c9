// How a Model reads the options of a request.
#include <random>
#include <utility>

#include <fmt/core.h>

#include "calrt/model.h"
#include "json/json.h"
#include "request/chat_request.h"
#include "request/generation_fields.h"
#include "support/fail.h"

namespace calrt {
namespace {

/// The one of `json_schema`, `regex`, `grammar` and `response_format` that is given, compiled.
std::optional<Constraint> read_answer(RequestFields& fields) {
  std::optional<Constraint> answer;
  std::string given;
  const auto read = [&](std::string_view name, const auto& make) {
    fields.read(name, [&](const JsonField& field) {
      if (!given.empty()) field.fail(fmt::format("{} is given too; keep one of them", given));
      given = name;
      answer = make(field);
    });
  };
  const auto checked = [](Constraint constraint) {
    constraint.check();
    return constraint;
  };
  read("json_schema", [&](const JsonField& field) {
    SchemaOptions options{.source = "request: json_schema"};
    fields.read_flag("strict", options.strict);
    std::string schema = field.is_string() ? field.as_string() : dump_json(field.value());
    return checked(Constraint::json_schema(std::move(schema), std::move(options)));
  });
  read("regex",
       [&](const JsonField& field) { return checked(Constraint::regex(field.as_string())); });
  read("grammar", [&](const JsonField& field) {
    return checked(Constraint::grammar(field.as_string(), "request: grammar"));
  });
  read("response_format",
       [](const JsonField& field) { return read_answer_format(field, Nesting::ByType); });
  return answer;
}

/// Reads the fields that are the same for a chat and a text, and refuses any that is left.
void read_the_rest(RequestFields& fields, const Model& model, GenerationRequest& request) {
  read_sampling(fields, model.vocabulary_size(), request.sampling);
  read_stopping(fields, model.vocabulary_size(), request);
  fields.refuse_the_rest();
}

GenerationRequest read_chat_options(const Model& model, std::string_view options, ChatTurn turn) {
  const JsonDocument document = JsonDocument::parse(options, "request");
  RequestFields fields(document.root());
  turn.answer = read_answer(fields);
  turn.separates_reasoning = true;
  GenerationRequest request = read_chat(fields, model.text(), model.context_length(), turn);
  read_the_rest(fields, model, request);
  if (!request.reply.tools.empty()) {
    // The calls of one conversation need different ids.
    thread_local std::random_device random;
    request.reply.call_id_prefix += fmt::format("{:08x}{:08x}", random(), random());
  }
  return request;
}

GenerationRequest with_text_options(const Model& model, std::string_view options,
                                    GenerationRequest request) {
  const JsonDocument document = JsonDocument::parse(options, "request");
  RequestFields fields(document.root());
  request.constraint = read_answer(fields);
  read_logprobs(fields, request.sampling);
  read_the_rest(fields, model, request);
  return request;
}

}  // namespace

GenerationRequest Model::chat_request(const std::vector<ChatMessage>& messages,
                                      std::string_view options) const {
  if (messages.empty())
    fail(ErrorCode::InvalidArgument, "there are no messages; give at least one");
  return read_chat_options(*this, options, {.messages = messages});
}

GenerationRequest Model::chat_request_from_json(std::string_view json) const {
  return read_chat_options(*this, json,
                           {.messages_field = "messages", .read_messages = read_messages});
}

GenerationRequest Model::text_request(std::string_view prompt, std::string_view options) const {
  return with_text_options(*this, options, text().request_for_text(prompt, context_length()));
}

GenerationRequest Model::text_request(std::vector<Token> prompt, std::string_view options) const {
  return with_text_options(*this, options, text().request_for_tokens(std::move(prompt)));
}

}  // namespace calrt
