#include "serve/openai/reply.h"

#include <limits>

#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

using tools::Endpoint;

struct ReplyRenderer {
  Scratch scratch;
  /// "é!" as three bytes, of which the first was not the likeliest.
  GenerationResult result{.tokens = {0xC3, 0xA9, '!'},
                          .logprobs = {{{0xC3, -2}, {{'"', -0.5F}}},
                                       {{0xA9, -0.25F}, {{0xA9, -0.25F}}},
                                       {{'!', -std::numeric_limits<float>::infinity()}, {}}},
                          .finish_reason = FinishReason::Stop,
                          .stats = {.prompt_tokens = 5, .cached_tokens = 2},
                          .message = {"assistant", "\xC3\xA9!"}};

  tools::ReplyWriter writer(const tools::ReplyFormat& format) const {
    write_byte_tokenizer(scratch.path(), kServedVocabulary);
    return {format, {"u", "a \"model\"", 7}, Tokenizer::load(scratch.path())};
  }
  /// Streams the result's content a byte at a time, and then each call.
  Answer streamed(const tools::ReplyFormat& format) const {
    tools::ReplyWriter events = writer(format);
    std::string body = events.opening_events();
    for (const char byte : result.message.content)
      body += events.events_for({.token = 1, .content = {byte}});
    for (const ToolCall& call : result.message.tool_calls)
      body += events.events_for({.tool_calls = {call}});
    return {.body = body + events.closing_events(result)};
  }
};

TEST_CASE_FIXTURE(ReplyRenderer, "a chat's reply has the API's shape") {
  CHECK(writer({.logprobs = true}).whole(result) ==
        R"({"id":"chatcmpl-u","object":"chat.completion","created":7,"model":"a \"model\"",)"
        R"("choices":[{"index":0,"message":{"role":"assistant","content":"é!","refusal":null},)"
        R"("logprobs":{"content":[{"token":"bytes:\\xc3","logprob":-2,"bytes":[195],)"
        R"("top_logprobs":[{"token":"\"","logprob":-0.5,"bytes":[34]}]},)"
        R"({"token":"bytes:\\xa9","logprob":-0.25,"bytes":[169],)"
        R"("top_logprobs":[{"token":"bytes:\\xa9","logprob":-0.25,"bytes":[169]}]},)"
        R"({"token":"!","logprob":-9999,"bytes":[33],"top_logprobs":[]}],"refusal":null},)"
        R"("finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":3,)"
        R"("total_tokens":8,"prompt_tokens_details":{"cached_tokens":2}}})");
}

TEST_CASE_FIXTURE(ReplyRenderer, "a completion's log-probabilities have their own shape") {
  const std::string body = writer({Endpoint::Completions, false, false, true}).whole(result);
  CHECK(json_at(body, "object") == "text_completion");
  CHECK(json_at(body, "choices.0.logprobs") ==
        R"({"tokens":["bytes:\\xc3","bytes:\\xa9","!"],"token_logprobs":[-2,-0.25,-9999],)"
        R"("top_logprobs":[{"\"":-0.5,"bytes:\\xc3":-2},{"bytes:\\xa9":-0.25},{"!":-9999}],)"
        R"("text_offset":[0,1,1]})");
}

TEST_CASE_FIXTURE(ReplyRenderer, "a stream ends with its reason, its usage if asked, and DONE") {
  result.message.content = "ab";
  const auto events = events_of(streamed({.stream = true, .include_usage = true}).body);
  REQUIRE(events.size() == 6);
  CHECK(json_at(events[0], "choices.0.delta.role") == "assistant");
  CHECK(json_at(events[1], "object") == "chat.completion.chunk");
  CHECK(json_at(events[2], "choices.0.delta") == R"({"content":"b"})");
  CHECK(json_at(events[2], "usage") == "null");
  CHECK(json_at(events[3], "choices.0.finish_reason") == "stop");
  CHECK(json_at(events[4], "choices") == "[]");
  CHECK(json_at(events[4], "usage.total_tokens") == "8");
  CHECK(events[5] == "[DONE]");
  CHECK(streamed({.stream = true}).joined("usage").empty());
}

TEST_CASE_FIXTURE(ReplyRenderer, "tool calls are numbered, streamed or not") {
  result.message = {.tool_calls = {{"call_u0", "f", "{}"}, {"call_u1", "g", "{}"}}};
  const std::string body = writer({}).whole(result);
  CHECK(json_at(body, "choices.0.message.content") == "null");
  CHECK(json_at(body, "choices.0.message.tool_calls.1") ==
        R"({"id":"call_u1","type":"function","function":{"name":"g","arguments":"{}"}})");
  CHECK(json_at(body, "choices.0.finish_reason") == "tool_calls");

  const tools::ReplyFormat format{.stream = true};
  CHECK(streamed(format).joined("choices.0.delta.tool_calls.0.index") == "01");
  CHECK(streamed(format).joined("choices.0.delta.content").empty());
  CHECK(streamed(format).joined("choices.0.finish_reason").ends_with("tool_calls"));

  result.finish_reason = FinishReason::Length;
  CHECK(json_at(writer({}).whole(result), "choices.0.finish_reason") == "length");
}

}  // namespace
}  // namespace calrt::test
