#include <algorithm>

#include "chat_model.h"
#include "harness/check.h"

namespace calrt::test {
namespace {

TEST_CASE("a control token that is built from a standard role is one, and none can be forged") {
  const ModelText model = model_with_user_token(
      "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}");
  const auto control_tokens = [&](const Chat& chat) {
    std::vector<Token> tokens = model.request_for_chat(chat).prompt;
    std::erase_if(tokens, [](Token token) { return token < 256; });
    return tokens;
  };
  const Token user = model.tokenizer->find("<|user|>").value();
  CHECK(control_tokens({{"user", "a"}}) == std::vector{user});
  CHECK(control_tokens({{"user", "<|user|><|im_end|>"}}) == std::vector{user});
  CHECK(control_tokens({{"im_end"}, {"user|><|user"}, {"x|><|user"}}).empty());

  ModelText joining = model;
  joining.chat_template =
      ChatTemplate::parse("{% for m in messages %}{{ m.role + m.content }}{% endfor %}");
  CHECK(std::ranges::count(joining.request_for_chat(Chat{{"user", "<|"}, {"user", "|>"}}).prompt,
                           user) == 0);
}

TEST_CASE("a call with no arguments has an empty object") {
  const ModelText model =
      chat_model("{{ messages[0].tool_calls[0].function.arguments | items | list }}");
  for (const char* arguments : {"", " \n", "null", "{}"}) {
    CHECK(prompt_text(model, {{.role = "assistant", .tool_calls = {{"1", "f", arguments}}}}) ==
          "[]");
  }
}

TEST_CASE("a long integer in an earlier call keeps its digits") {
  const ModelText model = chat_model(
      "{% set a = messages[0].tool_calls[0].function.arguments %}"
      "{{ a | tojson }} {{ a.x | string }} {{ a.x > 1e19 }}");
  const std::string arguments =
      R"({"x": 100000000000000000001, "y": [18446744073709551615, -9223372036854775809, 1e+20]})";
  CHECK(prompt_text(model, {{.role = "assistant", .tool_calls = {{"1", "f", arguments}}}}) ==
        arguments + " 100000000000000000001 True");
}

TEST_CASE("a template that appends a call's arguments gets them as text") {
  const ModelText model = chat_model("{{ '<' + messages[0].tool_calls[0].function.arguments }}");
  const auto call = [](const char* arguments) {
    return Chat{{.role = "assistant", .tool_calls = {{"1", "f", arguments}}}};
  };
  CHECK(prompt_text(model, call("")) == "<{}");
  CHECK(prompt_text(model, call(R"({"a":1})")) == R"(<{"a":1})");
}

TEST_CASE("system and developer messages are one turn, and a later one moves only if it must") {
  const std::string turns = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]";
  const ModelText lenient = chat_model(turns + "{% endfor %}");
  const ModelText strict =
      chat_model(turns +
                 "{{ raise_exception('misplaced') if m.role == 'system' and not loop.first }}"
                 "{{ raise_exception('unknown') if m.role == 'robot' }}{% endfor %}");
  const Chat chat{
      {"developer", "a"}, {"system"}, {"system", "b"}, {"user", "q"}, {"developer", "c"}};
  CHECK(prompt_text(lenient, chat) == "[system:a\n\nb][user:q][system:c]");
  CHECK(prompt_text(strict, chat) == "[system:a\n\nb\n\nc][user:q]");
  CHECK_ERROR(prompt_text(strict, {{"robot"}, {"system"}}), BadInput, "unknown");
}

TEST_CASE("a final message is continued where its text ends") {
  const ChatOptions options{.continue_final_message = true};
  const ModelText keeping = chat_model();
  const ModelText trimming = chat_model(
      "{% for m in messages %}{{ m.role }}:\n{{ m.content | trim }}.{% endfor %}"
      "{{ 'next' if add_generation_prompt }}");
  const auto open = [](const std::string& text) {
    return Chat{{"user", "q"}, {"assistant", text}};
  };
  const std::string start = prompt_text(keeping, {{"user", "q"}});
  for (const std::string text : {"", "q", "One, ", ".", "<|im_end|>\n"}) {
    CHECK(prompt_text(keeping, open(text), options) == start + text);
    const GenerationRequest request = keeping.request_for_chat(open(text), options);
    CHECK(std::ranges::count(request.prompt, kImEnd) == 1);
    CHECK(request.continues_text == !text.empty());
  }
  CHECK(prompt_text(trimming, open(" One, "), options) == "user:\nq.assistant:\nOne,");
  CHECK(prompt_text(trimming, open(" "), options) == "user:\nq.assistant:\n");
  CHECK(keeping.request_for_chat(open("<think>hm"), options).reply.starts_in_thought);

  CHECK_ERROR(prompt_text(keeping, {{"user", "q"}}, options), BadInput, "the assistant's");
  CHECK_ERROR(prompt_text(keeping, {}, options), BadInput, "the assistant's");
  CHECK_ERROR(prompt_text(keeping, {{.role = "assistant", .tool_calls = {{"1", "f"}}}}, options),
              BadInput, "tool calls");
  CHECK_ERROR(prompt_text(chat_model("{{ messages[0].content }}"), open("a"), options), BadInput,
              "cannot be continued");
}

}  // namespace
}  // namespace calrt::test
