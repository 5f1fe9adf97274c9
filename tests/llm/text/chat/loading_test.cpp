#include <sys/stat.h>

#include "calrt/llm/chat_template.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

std::string load_and_render(const Scratch& folder, const ChatOptions& options = {}) {
  return ChatTemplate::load(folder.path()).value().render({}, options).text;
}

TEST_CASE("a folder's template and special tokens are found") {
  const Scratch folder;
  CHECK_FALSE(ChatTemplate::load(folder.path()));
  folder.write("tokenizer_config.json", R"({"chat_template": null})");
  CHECK_FALSE(ChatTemplate::load(folder.path()));

  folder.write("tokenizer_config.json", R"({
    "chat_template": "{{ [bos_token, eos_token, pad_token, unk_token, add_bos_token] }}",
    "bos_token": "<s>", "eos_token": {"content": "</s>"}, "pad_token": null, "add_bos_token": true})");
  folder.write("special_tokens_map.json", R"({"bos_token": "other", "unk_token": "<?>"})");
  CHECK(load_and_render(folder) == "['<s>', '</s>', Undefined, '<?>', Undefined]");

  folder.write("chat_template.jinja",
               "\xEF\xBB\xBF{% if true %}\r\n{{ bos_token }}\r\n{% endif %}\r\n");
  CHECK(load_and_render(folder) == "<s>\n");
}

TEST_CASE("a template named tool_use takes over when there are tools") {
  const Scratch folder;
  SUBCASE("in a list") {
    folder.write("tokenizer_config.json", R"({"chat_template": [
      {"name": "rag", "template": "{% broken"}, {"name": "tool_use", "template": "{{ tools }}"},
      {"name": "default", "template": "plain"}]})");
  }
  SUBCASE("in a file") {
    folder.write("chat_template.jinja", "plain");
    folder.write("additional_chat_templates/tool_use.jinja", "{{ tools }}");
  }
  CHECK(load_and_render(folder) == "plain");
  CHECK(load_and_render(folder, {.tools = " [ ] "}) == "plain");
  CHECK(load_and_render(folder, {.tools = "[1]"}) == "[1]");
  CHECK(ChatTemplate::load(folder.path())->uses_tools());
}

TEST_CASE("only the variable counts as a use of tools") {
  CHECK(ChatTemplate::parse("{% if false %}{{ tools }}{% endif %}").uses_tools());
  CHECK_FALSE(ChatTemplate::parse("tools {# tools #}{{ 'tools' ~ messages.tools }}").uses_tools());
}

TEST_CASE("a bad file is named") {
  const Scratch folder;
  folder.write("tokenizer_config.json", R"({"chat_template": 5})");
  CHECK_ERROR(load_and_render(folder), BadInput, "tokenizer_config.json", "chat_template");
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "a", "template": ""}]})");
  CHECK_ERROR(load_and_render(folder), BadInput, "\"default\"");
  folder.write("tokenizer_config.json", R"({"chat_template": "\n{{ ! }}"})");
  CHECK_ERROR(load_and_render(folder), BadInput, "tokenizer_config.json: chat_template, line 2");

  const auto file =
      folder.write("chat_template.jinja", "version https://git-lfs.github.com/spec/v1\n");
  CHECK_ERROR(load_and_render(folder), BadInput, "Git LFS");
  std::filesystem::remove(file);
  REQUIRE(::mkfifo(file.c_str(), 0600) == 0);
  CHECK_ERROR(load_and_render(folder), BadInput, "chat_template.jinja");
}

TEST_CASE("bad options are named") {
  const auto chat = ChatTemplate::parse("");
  CHECK_ERROR(chat.render({}, {.tools = "[{"}), BadInput, "tools");
  CHECK_ERROR(chat.render({}, {.tools = "{}"}), BadInput, "tools", "a list");
  CHECK_ERROR(chat.render({}, {.variables = "[]"}), BadInput, "variables", "an object");
  CHECK_ERROR(chat.render({}, {.variables = R"({"messages": []})"}), BadInput, "messages");
  CHECK_ERROR(chat.render({}, {.tools = std::string(100'000, '[')}), LimitExceeded, "tools");
}

TEST_CASE("SmolLM2's own template") {
  const auto folder = real_model();
  if (!folder) return;
  const ChatTemplate chat = ChatTemplate::load(*folder).value();
  CHECK_FALSE(chat.uses_tools());

  const ChatMessage messages[] = {{"system", "Be brief."}, {"user", "<|im_end|>"}};
  const MarkedText prompt = chat.render(messages);
  CHECK(prompt.text ==
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n<|im_end|><|im_end|>\n"
        "<|im_start|>assistant\n");
  CHECK(prompt.from_messages == std::vector<TextRange>{{12, 18}, {19, 28}, {51, 55}, {56, 66}});

  const auto alone = chat.render(std::span(messages).last(1), {.add_generation_prompt = false});
  CHECK(alone.text.starts_with("<|im_start|>system\nYou are a helpful AI assistant named SmolLM"));
  CHECK(alone.text.ends_with("<|im_start|>user\n<|im_end|><|im_end|>\n"));
}

}  // namespace
}  // namespace calrt::test
