#include "serve/openai/request.h"

#include <fmt/format.h>

#include "harness/check.h"
#include "serve/openai/api_error.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

using tools::Endpoint;

struct RequestReader {
  Scratch scratch;
  ModelText model = ModelText::load(build_served_package(scratch / "package", 1));

  tools::ApiRequest parse(Endpoint endpoint, std::string_view body) const {
    return tools::parse_request(endpoint, body, model, kServedVocabulary);
  }
  /// A valid request, with `fields` added or in place of its own.
  tools::ApiRequest with(Endpoint endpoint, std::string_view fields) const {
    const std::string_view prompt = endpoint == Endpoint::Chat
                                        ? R"("messages": [{"role": "user", "content": "hi"}])"
                                        : R"("prompt": "hi")";
    return parse(endpoint, fmt::format("{{{}, {}}}", prompt, fields));
  }
  std::string prompt_of(std::string_view fields) const {
    return model.tokenizer->decode(with(Endpoint::Chat, fields).generation.prompt, false);
  }
};

std::string refusal_of(const std::function<void()>& parse) try {
  parse();
  return R"({"error": {"param": "accepted"}})";
} catch (const tools::ApiError& error) {
  CHECK(error.status() == 400);
  return error.to_json();
}

TEST_CASE_FIXTURE(RequestReader, "a request's sampling and stopping fields reach the generation") {
  const GenerationRequest request = with(Endpoint::Chat, R"(
      "temperature": 0.5, "top_p": 0.25, "top_k": 7, "min_p": 0.125, "repetition_penalty": 1.5,
      "presence_penalty": -1, "frequency_penalty": 2, "logit_bias": {"5": -100, "319": 3},
      "seed": -1, "logprobs": true, "top_logprobs": 20, "stop": ["a", "", "b"],
      "max_completion_tokens": 9, "max_tokens": 4)")
                                        .generation;
  CHECK((request.sampling ==
         SamplingOptions{0.5F, 7, 0.25F, 0.125F, 1.5F, -1, 2, {{5, -100}, {319, 3}}, ~0ULL, 20}));
  CHECK((request.stop == std::vector<std::string>{"a", "b"}));
  CHECK(request.max_new_tokens == 9);

  CHECK(with(Endpoint::Chat, R"("stop": "x")").generation.stop.at(0) == "x");
  CHECK(!with(Endpoint::Chat, R"("max_tokens": null)").generation.max_new_tokens);
  CHECK(with(Endpoint::Completions, R"("max_tokens": null)").generation.max_new_tokens == 16);
  CHECK(with(Endpoint::Chat, R"("max_tokens": 4294967297)").generation.max_new_tokens == ~0U);
}

TEST_CASE_FIXTURE(RequestReader, "what a request leaves out comes from the model") {
  model.sampling = {.temperature = 0.75F, .top_k = 20, .top_p = 0.5F};
  CHECK((with(Endpoint::Chat, R"("top_k": -1, "top_p": null)").generation.sampling ==
         SamplingOptions{.temperature = 0.75F, .top_p = 0.5F}));
}

TEST_CASE_FIXTURE(RequestReader, "neutral values and fields without effect are accepted") {
  const std::string_view common = R"(
      "model": "any", "n": 1.0, "best_of": 1, "echo": false, "suffix": null, "user": "u",
      "response_format": {"type": "text"}, "modalities": ["text"], "store": true, "stop": [],
      "metadata": {"a": "b"}, "logit_bias": {}, "logprobs": false, "seed": null, "audio": null,
      "stream_options": null, "service_tier": "auto", "from_the_future": null)";
  for (const Endpoint endpoint : {Endpoint::Chat, Endpoint::Completions}) {
    CHECK((with(endpoint, common).generation.sampling == SamplingOptions()));
  }
  const std::string plain = prompt_of(R"("n": 1)");
  CHECK(prompt_of(R"("tools": [], "tool_choice": "auto", "top_logprobs": 0)") == plain);
  CHECK(prompt_of(R"("tools": [{"function": {"name": "f"}}], "tool_choice": "none")") == plain);
}

TEST_CASE_FIXTURE(RequestReader, "a field that is wrong or would change the result is named") {
  struct Case {
    std::string_view name, value, says;
    Endpoint endpoint = Endpoint::Chat;
  };
  const Case cases[] = {
      {"n", "0", "from 1 to 128"},
      {"n", "129", "from 1 to 128"},
      {"best_of", "2", "set it to 1"},
      {"response_format", R"({"type": "yaml"})", "response_format.type"},
      {"response_format", R"({"type": "json_schema", "json_schema": {}})", "schema"},
      {"response_format", R"({"type": "json_object"})", "not supported", Endpoint::Completions},
      {"verbosity", R"("high")", "not supported"},
      {"functions", R"([{"name": "f"}])", "not supported"},
      {"temprature", "1", "not supported"},
      {"tool_choice", R"("required")", "no tool is offered"},
      {"tool_choice", R"({"type": "function", "function": {"name": "f"}})", "no tool named"},
      {"tools", R"([{"function": {"name": "f", "strict": 1}}])", "[0].function.strict"},
      {"tools", R"([{"type": "custom"}])", "tools[0].type"},
      {"temperature", "2.5", "from 0 to 2"},
      {"temperature", R"("hot")", "expected a number"},
      {"max_tokens", "-1", "whole number"},
      {"top_logprobs", "21", "from 0 to 20"},
      {"top_logprobs", "2", "needs logprobs"},
      {"logit_bias", R"({"320": 1})", "below 320"},
      {"logit_bias", R"({"1": 1e30})", "from -100 to 100"},
      {"stream", R"("yes")", "true or false"},
      {"chat_template_kwargs", "[]", "expected an object"},
      {"messages", "null", "missing"},
      {"messages", "[]", "at least one"},
      {"messages", R"([{"role": "robot", "content": ""}])", "messages[0].role"},
      {"messages", R"([{"role": "user"}])", "content"},
      {"messages", R"([{"role": "user", "content": [{"type": "image_url"}]}])", "image_url"},
      {"echo", "true", "set it to false"},
      {"suffix", R"("x")", "not supported", Endpoint::Completions},
      {"tools", R"([{"function": {"name": "f"}}])", "not supported", Endpoint::Completions},
      {"prompt", R"(["a", 1])", "prompt[1]", Endpoint::Completions},
      {"prompt", "[1, 320]", "prompt[1]", Endpoint::Completions}};
  for (const Case& each : cases) {
    const std::string field = fmt::format(R"("{}": {})", each.name, each.value);
    CAPTURE(field);
    const std::string refusal = refusal_of([&] { with(each.endpoint, field); });
    CHECK(json_at(refusal, "error.param") == std::string(each.name));
    CHECK_CONTAINS(json_at(refusal, "error.message"), each.says);
  }
}

TEST_CASE_FIXTURE(RequestReader, "a body that is no JSON object is refused") {
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "not valid JSON"},
      {"{\"prompt\": \"\xFF\"}", "not valid JSON"},
      {"[1]", "expected an object"},
      {std::string(100'000, '['), "nested deeper"}};
  for (const auto& each : cases) {
    CHECK_CONTAINS(refusal_of([&] { parse(Endpoint::Completions, each.first); }), each.second);
  }
}

TEST_CASE_FIXTURE(RequestReader, "every form of a completion's prompt gives the same tokens") {
  for (const std::string_view body :
       {R"({"prompt": "hi"})", R"({"prompt": ["hi"]})", R"({"prompt": [104, 105]})",
        R"({"prompt": [[104, 105]]})", "\xEF\xBB\xBF{\r\n\t\"prompt\": \"hi\"\r\n}\r\n"}) {
    CHECK(json_list(parse(Endpoint::Completions, body).generation.prompt) == "[104,105]");
  }
}

TEST_CASE_FIXTURE(RequestReader, "messages, their parts, tools and calls reach the template") {
  CHECK(prompt_of(R"("tools": [{"type": "function", "function": {"name": "f"}}], "messages": [
          {"role": "developer", "content": "Be brief."},
          {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
          {"role": "assistant", "content": null, "refusal": null, "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{\"x\":1}"}}]},
          {"role": "tool", "tool_call_id": "c", "content": "2"}])") ==
        "<|im_start|>system\n<tools>\n"
        "{\"type\": \"function\", \"function\": {\"name\": \"f\"}}\n</tools><|im_end|>\n"
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nab<|im_end|>\n"
        "<|im_start|>assistant\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\": 1}}\n"
        "</tool_call><|im_end|>\n<|im_start|>tool\n2<|im_end|>\n<|im_start|>assistant\n");
}

TEST_CASE_FIXTURE(RequestReader, "messages as clients send them equal their plain forms") {
  const auto prompt = [&](std::string_view opening, std::string_view arguments,
                          std::string_view result) {
    return prompt_of(fmt::format(R"("messages": [{}, {{"role": "user", "content": "q"}},
        {{"role": "assistant", "tool_calls": [{{"function": {{"name": "f"{}}}}}]}},
        {{"role": "tool"{}}}])",
                                 opening, arguments, result));
  };
  const std::string plain = prompt(R"({"role": "system", "content": "a\n\nb"})",
                                   R"(, "arguments": {})", R"(, "content": "")");
  const std::string_view both =
      R"({"role": "system", "content": "a"}, {"role": "developer", "content": "b"})";
  CHECK(prompt(both, R"(, "arguments": "")", R"(, "content": null)") == plain);
  CHECK(prompt(both, R"(, "arguments": null)", R"(, "content": [])") == plain);
  CHECK(prompt(both, "", "") == plain);
}

TEST_CASE_FIXTURE(RequestReader, "a final message can be continued") {
  CHECK(prompt_of(R"("continue_final_message": true, "add_generation_prompt": false, "messages": [
          {"role": "user", "content": "q"}, {"role": "assistant", "content": "One,"}])") ==
        "<|im_start|>user\nq<|im_end|>\n<|im_start|>assistant\nOne,");
  CHECK_CONTAINS(refusal_of([&] { prompt_of(R"("continue_final_message": true)"); }),
                 "the assistant's");
}

TEST_CASE("with truncate_history a chat past the context is answered, and told what was dropped") {
  const ServerRig rig({.fake = {.follow = {'\n', 'O', 'K', 258}}});
  // Each turn has 100 tokens: 8 around the question and 13 around the answer.
  std::string messages;
  for (int turn = 0; turn < 30; ++turn) {
    messages += fmt::format(
        R"({{"role": "user", "content": "{:77}"}}, {{"role": "assistant", "content": "OK"}},)",
        turn);
  }
  const auto ask = [&](std::string_view fields) {
    return rig
        .post(kChatPath,
              fmt::format(R"({{"messages": [{} {{"role": "user", "content": "q"}}], {}}})",
                          messages, fields))
        .body;
  };
  CHECK_CONTAINS(ask(R"("truncate_history": false)"), "prompt is too long");
  for (const int room : {10, 500}) {
    const std::string fields = fmt::format(R"("truncate_history": true, "max_tokens": {})", room);
    const std::string reply = ask(fields);
    const int dropped = std::stoi(json_at(reply, "dropped_messages"));
    const int prompt_tokens = std::stoi(json_at(reply, "usage.prompt_tokens"));
    CHECK_CONTAINS(reply, R"("content":"OK")");
    CHECK(prompt_tokens == (30 - dropped / 2) * 100 + 20);
    CHECK(prompt_tokens <= 1024 - room);
    CHECK(prompt_tokens >= (1024 - room) / 2);
    CHECK_CONTAINS(ask(fields + R"(, "stream": true)"),
                   fmt::format(R"("dropped_messages":{})", dropped));
  }
}

TEST_CASE_FIXTURE(RequestReader, "a template gets its variables, and no tools that it would drop") {
  model.chat_template = ChatTemplate::parse("{{ messages[0].content }} {{ mood }}");
  CHECK(prompt_of(R"("chat_template_kwargs": {"mood": "calm"})") == "hi calm");
  const std::string refusal =
      refusal_of([&] { prompt_of(R"("tools": [{"function": {"name": "f"}}])"); });
  CHECK(json_at(refusal, "error.param") == "tools");
}

}  // namespace
}  // namespace calrt::test
