#include "request/request_reader.h"

#include <random>
#include <utility>

#include <fmt/format.h>

#include "json/json.h"
#include "request/generation_fields.h"
#include "support/fail.h"

namespace calrt {
namespace {

/// The one of `json_schema`, `regex`, `grammar` and `response_format` that is given.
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

/// Reads the fields that are the same for a chat and a text, refuses any that is left, and compiles
/// any constraint.
void read_the_rest(RequestFields& fields, std::uint32_t vocabulary, GenerationRequest& request) {
  read_sampling(fields, vocabulary, request.sampling);
  read_stopping(fields, vocabulary, request);
  fields.refuse_the_rest();
  compile_constraint(request, "response_format");
}

}  // namespace

GenerationRequest RequestReader::chat(std::string_view options, ChatTurn turn) const {
  const JsonDocument document = JsonDocument::parse(options, "request");
  RequestFields fields(document.root());
  turn.answer = read_answer(fields);
  GenerationRequest request = read_chat(fields, text, context_length, turn);
  read_the_rest(fields, vocabulary, request);
  if (!request.reply.tools.empty()) {
    // The calls of one conversation need different ids.
    thread_local std::random_device random;
    request.reply.call_id_prefix += fmt::format("{:08x}{:08x}", random(), random());
  }
  return request;
}

GenerationRequest RequestReader::completion(std::string_view options,
                                            GenerationRequest request) const {
  const JsonDocument document = JsonDocument::parse(options, "request");
  RequestFields fields(document.root());
  request.constraint = read_answer(fields);
  read_logprobs(fields, request.sampling);
  read_the_rest(fields, vocabulary, request);
  return request;
}

std::string decode_known_tokens(const ModelText& text, std::uint32_t vocabulary,
                                std::span<const Token> tokens, bool skip_special) {
  const Tokenizer& tokenizer = text.required_tokenizer();
  for (const Token token : tokens) {
    if (token < vocabulary || token < tokenizer.size()) continue;
    fail(ErrorCode::InvalidArgument, "token {} is outside the vocabulary of {}", token, vocabulary);
  }
  return tokenizer.decode(tokens, skip_special);
}

}  // namespace calrt
