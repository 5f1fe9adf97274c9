#include "fuzz/targets.h"
#include "serve/access.h"
#include "serve/openai/reply.h"
#include "serve/openai/request.h"
#include "serve/openai/responses_request.h"
#include "serve/openai/responses_writer.h"
#include "serve/tokenizing.h"
#include "text/reply/reply_reader.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kServedVocabulary = 1000;
constexpr std::uint32_t kServedContext = 1024;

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

/// The server answers with an ApiError, and turns an Error into one.
void read_or_refuse(unsigned status, const std::function<void()>& read) {
  const auto refuse = [&](const tools::ApiError& error) {
    expect(error.status() == status, "a bad request is blamed on the client");
    expect_json(error.to_json());
    throw Error(ErrorCode::BadInput, error.what());
  };
  try {
    read();
  } catch (const tools::ApiError& error) {
    refuse(error);
  } catch (const Error& error) {
    refuse(tools::ApiError(error));
  }
}

void expect_json_events(std::string_view events) {
  for (const std::string_view line : split(events, '\n')) {
    if (line.empty() || line == "data: [DONE]" || line.starts_with("event: response.")) continue;
    expect(line.starts_with("data: "), "text cannot break out of its event");
    expect_json(line.substr(6));
  }
}

/// Has the model say `text`, and writes that as the request's reply.
template <typename Writer>
void answer_with(std::string_view text, const GenerationRequest& request, bool streams,
                 Writer writer) {
  for (const Token token : request.prompt) {
    expect(token < kServedVocabulary, "a prompt has only ids of the vocabulary");
  }
  ReplyReader reader(request.reply, {});
  Piece piece;
  reader.push(to_valid_utf8(text), piece);
  reader.finish(true, piece);
  GenerationResult result;
  append_piece(piece, result);
  if (!streams) return expect_json(writer.whole(result));
  expect_json_events(writer.opening_events());
  expect_json_events(writer.events_for(piece));
  expect_json_events(writer.closing_events(result));
}

}  // namespace

void fuzz_headers(std::string_view input) {
  tools::HttpRequest request{.method = "POST", .path = "/v1/completions"};
  for (const std::string_view line : split(input, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon != line.npos)
      request.headers[to_lower(line.substr(0, colon))] = line.substr(colon + 1);
  }
  expect(!tools::AccessPolicy{.api_key = "secret"}.has_key(request) ||
             trim(*request.header("authorization")).ends_with("secret"),
         "only the key opens the server");
  read_or_refuse(403, [&] {
    tools::AccessPolicy{.allowed_hosts = {"example.org"}}.refuse_web_pages(request);
  });
  const std::string origin = to_lower(request.header("origin").value_or("example.org"));
  const std::string host = to_lower(request.header("host").value_or(""));
  expect(origin.find("example.org") != std::string::npos || origin.find(host) != std::string::npos,
         "no other site's origin passes");
}

void fuzz_requests(std::string_view input) {
  const auto files = split_files(input, 2);
  const bool is_chat = files[0].find("messages") != input.npos;
  tools::ApiRequest request;
  read_or_refuse(400, [&] {
    request = tools::parse_request(is_chat ? tools::Endpoint::Chat : tools::Endpoint::Completions,
                                   files[0], served_model(), kServedVocabulary, kServedContext);
  });
  answer_with(files[1], request.generation_for(request.format.choices() - 1), request.format.stream,
              tools::ReplyWriter(request.format, {.unique = "1"}, served_model().tokenizer));
}

void fuzz_responses(std::string_view input) {
  const auto files = split_files(input, 2);
  tools::ResponsesRequest request;
  read_or_refuse(400, [&] {
    request =
        tools::parse_responses_request(files[0], served_model(), kServedVocabulary, kServedContext);
  });
  answer_with(files[1], request.generation, request.stream,
              tools::ResponsesWriter(request.settings, {.unique = "1"}));
}

void fuzz_tokenize(std::string_view input) {
  read_or_refuse(400, [&] {
    expect_json(
        input.find("\"tokens\"") != input.npos
            ? tools::detokenize_reply(input, served_model(), kServedVocabulary)
            : tools::tokenize_reply(input, served_model(), kServedVocabulary, kServedContext));
  });
}

}  // namespace calrt::test
