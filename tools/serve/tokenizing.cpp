#include "serve/tokenizing.h"

#include <optional>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "json/json.h"
#include "request/request_fields.h"
#include "serve/openai/request.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

const Tokenizer& served_tokenizer(const ModelText& model) {
  if (model.tokenizer) return *model.tokenizer;
  fail(ErrorCode::Unsupported, "the package has no tokenizer; start the server with --tokenizer");
}

std::vector<Token> tokens_of_prompt(RequestFields fields, const ModelText& model) {
  const Tokenizer& tokenizer = served_tokenizer(model);
  bool adds_special = true;
  fields.read_flag("add_special_tokens", adds_special);
  std::vector<Token> tokens;
  fields.require("prompt", [&](const JsonField& field) {
    tokens = adds_special
                 ? model.request_for_text_within(field.as_string(), kMaxTokenizedTokens).prompt
                 : tokenizer.encode(field.as_string(), {.add_special_tokens = false,
                                                        .max_tokens = kMaxTokenizedTokens});
  });
  fields.refuse_the_rest();
  return tokens;
}

}  // namespace

std::string tokenize_reply(std::string_view body, const ModelText& model, std::uint32_t vocabulary,
                           std::uint32_t context_length) {
  std::optional document = JsonDocument::parse(body, "request");
  std::vector<Token> tokens;
  if (document->root().find("messages")) {
    bool truncates = false;
    RequestFields(document->root()).read_flag("truncate_history", truncates);
    document.reset();
    // Read as the chat route reads it, so that these are the tokens which that would run.
    tokens = parse_request(Endpoint::Chat, body, model, vocabulary,
                           truncates ? context_length : kMaxTokenizedTokens)
                 .generation.prompt;
  } else {
    tokens = tokens_of_prompt(RequestFields(document->root()), model);
  }
  return dump_json(
      {{"count", tokens.size()}, {"max_model_len", context_length}, {"tokens", tokens}});
}

std::string detokenize_reply(std::string_view body, const ModelText& model,
                             std::uint32_t vocabulary) {
  const JsonDocument document = JsonDocument::parse(body, "request");
  RequestFields fields(document.root());
  std::vector<Token> tokens;
  fields.require("tokens", [&](const JsonField& field) {
    if (field.value().size() > kMaxTokenizedTokens) {
      field.fail(fmt::format("there are more than {} tokens; send fewer", kMaxTokenizedTokens));
    }
    for (const JsonField& id : field.elements()) tokens.push_back(id.as_uint32(0, vocabulary - 1));
  });
  fields.refuse_the_rest();
  return dump_json({{"prompt", served_tokenizer(model).decode(tokens, false)}});
}

}  // namespace calrt::tools
