#include "fuzz/targets.h"
#include "json/json.h"
#include "serve/openai/reply.h"
#include "serve/openai/request.h"
#include "serve/openai/responses_request.h"
#include "serve/openai/responses_writer.h"
#include "text/reply/reply_reader.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kServedVocabulary = 1000;

const ModelText& served_model() {
  static const ModelText kModel = [] {
    ModelText model;
    model.tokenizer = Tokenizer::parse(
        R"({"model": {"type": "BPE", "unk_token": "?", "vocab": {"?": 0, "a": 1, "<s>": 2},
                      "merges": []},
            "added_tokens": [{"id": 2, "content": "<s>", "special": true}],
            "decoder": {"type": "Fuse"}})",
        "tokenizer.json");
    model.chat_template = ChatTemplate::parse("<s>{{ tools | tojson }}{{ messages }}{{ extra }}");
    return model;
  }();
  return kModel;
}

void expect_json(std::string_view text) {
  expect(succeeds([&] { JsonDocument::parse(text, "reply"); }), "a reply is JSON");
}

tools::ApiRequest parse_or_refuse(std::string_view body) {
  const bool is_chat = body.find("messages") != body.npos;
  try {
    return tools::parse_request(is_chat ? tools::Endpoint::Chat : tools::Endpoint::Completions,
                                body, served_model(), kServedVocabulary);
  } catch (const tools::ApiError& error) {
    expect(error.status() == 400, "a bad request is blamed on the client");
    expect_json(error.to_json());
    throw Error(ErrorCode::BadInput, error.what());
  }
}

void try_responses_request(std::string_view body) try {
  const auto request = tools::parse_responses_request(body, served_model(), kServedVocabulary);
  expect_json(tools::ResponsesWriter(request.settings, {.unique = "1"}).whole(GenerationResult()));
} catch (const tools::ApiError& error) {
  expect(error.status() == 400, "a bad request is blamed on the client");
}

}  // namespace

void fuzz_requests(std::string_view input) {
  const auto files = split_files(input, 2);
  if (files[0].find("\"input\"") != files[0].npos) return try_responses_request(files[0]);
  const tools::ApiRequest request = parse_or_refuse(files[0]);
  for (const Token token : request.generation.prompt) {
    expect(token < kServedVocabulary, "a prompt has only ids of the vocabulary");
  }
  // The second part is what the model says.
  ReplyReader reader(request.generation.reply, {});
  Piece piece;
  reader.push(to_valid_utf8(files[1]), piece);
  reader.finish(true, piece);
  GenerationResult result;
  append_piece(piece, result);
  tools::ReplyWriter writer(request.format, {.unique = "1"}, served_model().tokenizer);
  if (!request.format.stream) return expect_json(writer.whole(result));
  std::string events = writer.events_for(piece);
  events += writer.closing_events(result);
  for (const std::string_view line : split(events, '\n')) {
    if (line.empty() || line == "data: [DONE]") continue;
    expect(line.starts_with("data: "), "text cannot break out of its event");
    expect_json(line.substr(6));
  }
}

}  // namespace calrt::test
