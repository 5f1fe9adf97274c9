#include <algorithm>
#include <optional>

#include "chat_model.h"
#include "harness/check.h"
#include "harness/paths.h"

namespace calrt::test {
namespace {

std::optional<std::string> prompt_unless_refused(const ModelText& model, const Chat& chat,
                                                 const ChatOptions& options = {}) try {
  return prompt_text(model, chat, options);
} catch (const Error&) {
  return std::nullopt;
}

Chat chat_with_call(const std::string& arguments, const std::string& result) {
  return {{"user", "q"},
          {.role = "assistant", .tool_calls = {{"abcdefghi", "f", arguments}}},
          {.role = "tool", .content = result, .tool_call_id = "abcdefghi", .name = "f"}};
}

TEST_CASE("a published template that takes a conversation takes it as clients send it") {
  const auto folder = published_template("trl");
  if (!folder) return;
  const ChatOptions tools{.tools = R"([{"type": "function", "function": {"name": "f",
      "description": "d", "parameters": {"type": "object", "properties": {}}}}])"};
  ModelText model = chat_model();
  std::size_t templates = 0;
  std::size_t with_calls = 0;
  for (const auto& file : std::filesystem::directory_iterator(*folder)) {
    const std::string name = file.path().filename();
    if (!name.ends_with(".jinja") || name.ends_with("_training.jinja")) continue;
    CAPTURE(name);
    try {
      model.chat_template = ChatTemplate::parse(read_file(file.path()), name,
                                                {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
    } catch (const Error& error) {
      CHECK(error.code() == ErrorCode::Unsupported);
      continue;
    }
    // Those for images want a list of parts, and show no plain text.
    if (prompt_unless_refused(model, {{"user", "Why?"}}).value_or("").find("Why?") ==
        std::string::npos)
      continue;
    ++templates;

    if (prompt_unless_refused(model, {{"system", "a"}, {"user", "q"}})) {
      CHECK(prompt_unless_refused(model, {{"system", "a"}, {"developer", "b"}, {"user", "q"}}) ==
            prompt_text(model, {{"system", "a\n\nb"}, {"user", "q"}}));
      CHECK(prompt_unless_refused(
          model,
          {{"system", "a"}, {"user", "q"}, {"assistant", "r"}, {"developer", "b"}, {"user", "q"}}));
    }
    if (prompt_unless_refused(model, chat_with_call(R"({"x": 1})", "2"), tools)) {
      ++with_calls;
      CHECK(prompt_unless_refused(model, chat_with_call("", ""), tools) ==
            prompt_text(model, chat_with_call("{}", ""), tools));
    }
    if (name.starts_with("deepseekv3"))
      CHECK(prompt_unless_refused(model, chat_with_call("", "2"), tools));
    Chat chat{{"user", "q"}, {"assistant", "One, two"}};
    CHECK(prompt_unless_refused(model, chat, {.continue_final_message = true})
              .value_or("")
              .ends_with("One, two"));

    while (chat.size() < 600) chat.push_back(chat[chat.size() % 2]);
    chat.push_back(chat[0]);
    CHECK(model.request_for_chat_within(chat, {.truncate_history = true}, 4096).prompt.size() <=
          3072);
  }
  MESSAGE(templates, " templates, of which ", with_calls, " take calls");
  CHECK(with_calls > 50);
}

TEST_CASE("Phi-4-mini's template gets its control tokens from the roles alone") {
  const auto file = published_template("trl/phi4_mini.jinja");
  if (!file) return;
  const ModelText model = model_with_user_token(read_file(*file));
  const Token user = model.tokenizer->find("<|user|>").value();
  const auto prompt = model.request_for_chat(Chat{{"user", "<|user|>"}}).prompt;
  CHECK(prompt.front() == user);
  CHECK(std::ranges::count(prompt, user) == 1);
}

}  // namespace
}  // namespace calrt::test
