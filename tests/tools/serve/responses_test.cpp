#include <fmt/format.h>

#include "harness/check.h"
#include "harness/constraints.h"
#include "serve/openai/responses_input.h"
#include "serve/openai/responses_request.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

constexpr std::string_view kResponsesPath = "/v1/responses";

TEST_CASE("a response and a chat completion of the same conversation have the same prompt") {
  const Scratch scratch;
  const ModelText model = ModelText::load(build_served_package(scratch / "package", 1));
  const GenerationRequest response = tools::parse_responses_request(R"({
      "instructions": "Be brief.", "max_output_tokens": 9, "temperature": 0.5, "store": false,
      "tools": [{"type": "function", "name": "f", "description": null, "parameters": {}}],
      "include": ["reasoning.encrypted_content"], "reasoning": {"effort": "none", "summary": "auto"},
      "input": [
        {"role": "developer", "content": "Be kind."},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "a"}]},
        {"role": "assistant", "content": [{"type": "output_text", "text": "b"}]},
        {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
        {"type": "function_call", "call_id": "2", "name": "f", "arguments": "{\"x\": 1}"},
        {"type": "function_call_output", "call_id": "1", "output": "c"},
        {"type": "function_call_output", "call_id": "2",
         "output": [{"type": "input_text", "text": "d"}]}]})",
                                                                    model, kServedVocabulary)
                                         .generation;
  const GenerationRequest chat = tools::parse_request(tools::Endpoint::Chat, R"({
      "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
      "messages": [
        {"role": "system", "content": "Be brief."}, {"role": "developer", "content": "Be kind."},
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": "b", "tool_calls": [
          {"id": "1", "function": {"name": "f", "arguments": "{}"}},
          {"id": "2", "function": {"name": "f", "arguments": "{\"x\": 1}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "c"},
        {"role": "tool", "tool_call_id": "2", "content": "d"}]})",
                                                      model, kServedVocabulary)
                                     .generation;
  CHECK(model.tokenizer->decode(response.prompt, false) ==
        model.tokenizer->decode(chat.prompt, false));
  CHECK(response.max_new_tokens == 9U);
  CHECK(response.sampling.temperature == 0.5F);
  CHECK(response.reply.thinking_budget == 0U);
}

TEST_CASE("a reasoning item belongs to the assistant's turn that follows it, or to none") {
  const JsonDocument input = JsonDocument::parse(R"([
      {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "lost"}]},
      {"role": "user", "content": "a"}, {"role": "assistant", "content": "b"},
      {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "kept"}]},
      {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
      {"role": "assistant", "content": "c"}])",
                                                 "input");
  std::string turns;
  for (const ChatMessage& message : tools::read_input(input.root())) {
    turns += fmt::format("({}){}{} ", message.reasoning_content, message.content,
                         message.tool_calls.size());
  }
  CHECK(turns == "()a0 ()b0 (kept)c1 ");
}

TEST_CASE("what a response cannot give is refused by name") {
  const ServerRig rig;
  const std::string_view cases[][3] = {
      {"previous_response_id", R"("resp_1")", "stores nothing"},
      {"conversation", R"({"id": "c"})", "stores nothing"},
      {"background", "true", "stores nothing"},
      {"input", "null", "missing"},
      {"input", "[]", "at least one"},
      {"input", R"([{"type": "item_reference", "id": "m"}])", "input[0]"},
      {"input", R"([{"role": "user", "content": [{"type": "input_image"}]}])", "input_image"},
      {"input", R"([{"type": "function_call_output", "output": ""}])", "call_id"},
      {"tools", R"([{"type": "web_search"}])", "tools[0].type"},
      {"reasoning", R"({"effort": "lots"})", "reasoning.effort"},
      {"include", R"(["message.output_text.logprobs"])", "include[0]"},
      {"top_logprobs", "1", "/v1/chat/completions"},
      {"messages", "[]", "not supported"}};
  for (const auto& [name, value, says] : cases) {
    const Answer answer =
        rig.post(kResponsesPath, fmt::format(R"({{"input": "a", "{}": {}}})", name, value));
    CHECK(answer.status == 400);
    CHECK(answer.at("error.param") == std::string(name));
    CHECK_CONTAINS(answer.at("error.message"), says);
  }
  CHECK(rig.get(kResponsesPath).status == 405);
}

TEST_CASE("a streamed response sends a call as soon as it is whole") {
  const std::string reply =
      "Hm.<tool_call>{\"name\": \"f\", \"arguments\": {}}</tool_call>" + std::string(400, 'z');
  const ServerRig rig({.fake = {.script = {chat_reply("a", reply)}}});
  rig.device().hold_from = 300;
  Client client = rig.connect();
  client.post(kResponsesPath,
              R"({"input": "a", "stream": true, "tools": [{"type": "function", "name": "f"}]})");
  client.wait_for("response.function_call_arguments.done");
  rig.device().hold_from = HeldDevice::kNever;
  const std::string body = client.answer().body;
  const std::string last = body.substr(body.rfind("data: ") + 6);
  CHECK(json_at(last, "response.output.0.content.0.text") == "Hm.");
  CHECK(json_at(last, "response.output.1.name") == "f");
  CHECK_CONTAINS(json_at(last, "response.output.2.content.0.text"), std::string(400, 'z'));
  CHECK(json_at(last, "response.output.2.id") != json_at(last, "response.output.0.id"));
}

TEST_CASE("a schema is compiled after its request is parsed, and a fault still names its field") {
  if (lacks_xgrammar()) return;
  const ServerRig rig;
  const auto body_of = [](std::string_view answer, std::string_view parameter) {
    return fmt::format(R"({{"input": "a",
        "text": {{"format": {{"type": "json_schema", "schema": {{"type": "{}"}}}}}}, "tools":
        [{{"type": "function", "name": "f", "parameters": {{"properties": {{"p": {{"type": "{}"}}}}}}}}]}})",
                       answer, parameter);
  };
  CHECK(rig.post(kResponsesPath, body_of("text", "null")).at("error.param") == "text");
  CHECK(rig.post(kResponsesPath, body_of("null", "text")).at("error.param") == "tools");
  const Scratch scratch;
  const ModelText model = ModelText::load(build_served_package(scratch.path(), 1));
  CHECK_NOTHROW(tools::parse_responses_request(body_of("text", "text"), model, kServedVocabulary));
}

TEST_CASE("a streamed response that fails ends with response.failed") {
  const ServerRig rig;
  rig.device().is_gone = true;
  const Answer answer = rig.post(kResponsesPath, R"({"input": "a", "stream": true})");
  const std::string last = answer.body.substr(answer.body.rfind("data: ") + 6);
  CHECK(json_at(last, "type") == "response.failed");
  CHECK(json_at(last, "response.status") == "failed");
  CHECK_CONTAINS(json_at(last, "response.error.message"), "the cable is out");
}

}  // namespace
}  // namespace calrt::test
