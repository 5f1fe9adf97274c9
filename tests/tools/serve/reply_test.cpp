#include "serve/openai/reply.h"

#include <limits>

#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

using tools::Endpoint;

std::string extracted_from(std::initializer_list<std::string_view> parts) {
  tools::ToolCallExtractor extractor;
  tools::ExtractedText out;
  for (const std::string_view part : parts) extractor.push(part, out);
  extractor.finish(out);
  for (const ToolCall& call : out.calls) out.content += "|" + call.name + call.arguments;
  return out.content;
}

TEST_CASE("tool calls are found wherever the text is cut") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"So:\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": 1}}\n</tool_call>\n",
       R"(So:|f{"a":1})"},
      {"<tool_call>{\"name\": \"f\"}</tool_call>\n<tool_call>{\"name\": \"g\"}</tool_call> Done.",
       "Done.|f{}|g{}"},
      {R"(<tool_call>{"name": "f", "arguments": {"a": "\"</tool_call>\\"}}</tool_call>)",
       R"(|f{"a":"\"</tool_call>\\"})"},
      {R"(<tool_call>{"name": "f", "arguments": "{\"a\": 1}"}</tool_call>)", R"(|f{"a": 1})"},
      {R"(<<tool_call>{"name": "f"})", "<|f{}"}};
  for (const auto& [text, expected] : cases) {
    for (std::size_t cut = 0; cut <= text.size(); ++cut) {
      CHECK(extracted_from({text.substr(0, cut), text.substr(cut)}) == std::string(expected));
    }
  }
}

TEST_CASE("text that is no whole tool call loses nothing") {
  for (const std::string text :
       {" a < b \n", "x <tool_", "<tool> <tool_call>", " <tool_call>oops</tool_call> y",
        R"(<tool_call>{"name": 1}</tool_call>)", R"(<tool_call>{"name": "f", "argum)"}) {
    CHECK(extracted_from({text}) == text);
  }
}

struct ReplyRenderer {
  Scratch scratch;
  /// "é!" as three bytes, of which the first was not the likeliest.
  GenerationResult result{.tokens = {0xC3, 0xA9, '!'},
                          .text = "\xC3\xA9!",
                          .logprobs = {{{0xC3, -2}, {{'"', -0.5F}}},
                                       {{0xA9, -0.25F}, {{0xA9, -0.25F}}},
                                       {{'!', -std::numeric_limits<float>::infinity()}, {}}},
                          .finish_reason = FinishReason::Stop,
                          .stats = {.prompt_tokens = 5, .cached_tokens = 2}};

  tools::ReplyWriter writer(const tools::ReplyFormat& format) const {
    write_byte_tokenizer(scratch.path(), kServedVocabulary);
    return {format, {"u", "a \"model\"", 7}, Tokenizer::load(scratch.path())};
  }
  /// Streams the result's text a byte at a time.
  Answer streamed(const tools::ReplyFormat& format) const {
    tools::ReplyWriter events = writer(format);
    std::string body = events.opening_events();
    for (const char byte : result.text) body += events.events_for({Token{1}, {byte}});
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
  result.text = "ab";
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
  result.text = R"(<tool_call>{"name": "f"}</tool_call><tool_call>{"name": "g"})";
  const std::string body = writer({.tool_calls = true}).whole(result);
  CHECK(json_at(body, "choices.0.message.content") == "null");
  CHECK(json_at(body, "choices.0.message.tool_calls.1") ==
        R"({"id":"call_u1","type":"function","function":{"name":"g","arguments":"{}"}})");
  CHECK(json_at(body, "choices.0.finish_reason") == "tool_calls");

  tools::ReplyFormat format{.stream = true, .tool_calls = true};
  CHECK(streamed(format).joined("choices.0.delta.tool_calls.0.index") == "01");
  CHECK(streamed(format).joined("choices.0.delta.content").empty());
  CHECK(streamed(format).joined("choices.0.finish_reason").ends_with("tool_calls"));
  format.parallel_tool_calls = false;
  CHECK(streamed(format).joined("choices.0.delta.tool_calls.0.function.name") == "f");

  CHECK(json_at(writer({}).whole(result), "choices.0.message.content") == result.text);
  result.finish_reason = FinishReason::Length;
  CHECK(json_at(writer({.tool_calls = true}).whole(result), "choices.0.finish_reason") == "length");
}

}  // namespace
}  // namespace calrt::test
