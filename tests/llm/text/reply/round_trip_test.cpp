#include <nlohmann/json.hpp>

#include "calrt/llm/model_text.h"
#include "files/input_file.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "llm/text/reply/read_reply.h"

namespace calrt::test {
namespace {

struct PublishedFamily {
  std::string_view file;
  std::string_view family;
  std::vector<std::string_view> end_tokens{"<|im_end|>"};
  bool thinks = false;
  std::size_t most_calls = 3;
  bool has_words_beside_calls = true;
};

constexpr std::string_view kRoundTripTools = R"([{"type": "function", "function": {
  "name": "look_up", "description": "d", "parameters": {"type": "object", "properties": {
    "text": {"type": "string"}, "count": {"type": "integer"}, "share": {"type": "number"},
    "flag": {"type": "boolean"}, "list": {"type": "array"}, "options": {"type": "object"}}}}}])";

class RandomMessages {
 public:
  std::mt19937 random{12};

  ChatMessage message(const PublishedFamily& model) {
    ChatMessage message{"assistant"};
    if (model.thinks && one_in(2)) message.reasoning_content = "Hm" + text() + ".";
    for (auto count = random() % (model.most_calls + 1); count > 0; --count) {
      message.tool_calls.push_back({.name = "look_up", .arguments = arguments().dump()});
    }
    if (message.tool_calls.empty() || (model.has_words_beside_calls && one_in(2))) {
      message.content = "So" + text() + ".";
    }
    return message;
  }

 private:
  bool one_in(unsigned count) { return random() % count == 0; }

  std::string text() {
    constexpr std::string_view kParts[] = {"a",    " ",    "\n", "\"",   "\\",     "{",      "}",
                                           "[",    "]",    ",",  ":",    "<",      ">",      "12",
                                           "true", "None", "é",  "世界", "<tool_", "</thin", "<|"};
    std::string words;
    for (auto count = random() % 7; count > 0; --count)
      words += kParts[random() % std::size(kParts)];
    return words;
  }

  Json arguments() {
    const Json all{{"text", text() + (one_in(4) ? "</tool_call>" : "")},
                   {"count", static_cast<int>(random() % 2000) - 1000},
                   {"share", static_cast<double>(random() % 64) / 8},
                   {"flag", one_in(2)},
                   {"list", {text(), 1, Json::array(), nullptr}},
                   {"options", {{"inner", {{"text", text()}}}, {"on", true}}}};
    Json some = Json::object();
    for (const auto& [key, value] : all.items()) {
      if (one_in(2)) some[key] = value;
    }
    return some;
  }
};

/// With the arguments' keys sorted, and one way to write each value.
std::string canonical(ChatMessage message) {
  for (ToolCall& call : message.tool_calls)
    call.arguments = nlohmann::json::parse(call.arguments).dump();
  return summary_of(message);
}

/// Calls as the description spells them, with their arguments as they are.
std::string spelled(const CallSyntax& syntax, const std::vector<ToolCall>& calls) {
  std::string text(syntax.open == "<|python_tag|>" ? "" : syntax.open);
  for (const ToolCall& call : calls) {
    text.append(&call == calls.data() ? syntax.before_name : syntax.to_next_name);
    text.append(call.name).append(syntax.after_name).append(call.arguments);
  }
  return text.append(syntax.after_arguments).append(syntax.close);
}

class RoundTrip {
 public:
  RoundTrip(const PublishedFamily& model, const std::filesystem::path& path) : model_(model) {
    write_byte_tokenizer(scratch_.path(), 300);
    text_.tokenizer = Tokenizer::load(scratch_.path());
    text_.chat_template = std::filesystem::is_directory(path)
                              ? ChatTemplate::load(path)
                              : ChatTemplate::parse(read_text_file(path, 1U << 20));
    options = text_.request_for_chat({&question_, 1}, chat_options(true)).reply;
    options.separate_reasoning = true;
  }

  ReplyOptions options;

  /// What the model would write: all between the prompt and an end token.
  std::string written(const ChatMessage& message) const {
    const std::string prompt =
        text_.chat_template->render({&question_, 1}, chat_options(true)).text;
    std::string text =
        text_.chat_template->render(std::vector{question_, message}, chat_options(false)).text;
    REQUIRE(text.starts_with(prompt));
    text.erase(0, prompt.size());
    for (const std::string_view end : model_.end_tokens) text = text.substr(0, text.find(end));
    return text;
  }

 private:
  static ChatOptions chat_options(bool prompts) {
    return {std::string(kRoundTripTools), R"({"enable_thinking": true})", prompts};
  }

  const PublishedFamily& model_;
  Scratch scratch_;
  ModelText text_;
  ChatMessage question_{"user", "What of <think>?"};
};

TEST_CASE("random messages survive each family's published template") {
  const std::vector<std::string_view> gemma_ends{"<turn|>", "<|tool_response>"};
  const PublishedFamily models[] = {
      {"trl/qwen2_5.jinja", "Qwen3"},
      {.file = "trl/qwen3.jinja", .family = "Qwen3", .thinks = true},
      {.file = "trl/qwen3_thinking_2507.jinja", .family = "Qwen3", .thinks = true},
      {.file = "trl/qwen3_5_think.jinja", .family = "Qwen3.5", .thinks = true},
      {"trl/qwen3_coder.jinja", "Qwen3.5"},
      {"trl/llama3_1.jinja", "Llama 3", {"<|eot_id|>"}, false, 1, false},
      {"trl/llama3_2.jinja", "Llama 3", {"<|eot_id|>"}, false, 1, false},
      {"trl/gemma4_v5.jinja", "Gemma 4", gemma_ends, true},
      {"trl/gemma4_v10.jinja", "Gemma 4", gemma_ends, true},
      {"granite", "Granite 3", {"<|end_of_text|>"}}};
  for (const PublishedFamily& model : models) {
    CAPTURE(model.file);
    const auto path = published_template(model.file);
    if (!path) continue;
    const RoundTrip trip(model, *path);
    const CallSyntax& syntax = trip.options.syntax->call;
    REQUIRE(trip.options.syntax->family == model.family);
    // Granite's template tells the model how to write calls, but renders none.
    const bool renders_calls = model.file != "granite";

    RandomMessages messages;
    for (int round = 0; round < 60; ++round) {
      const ChatMessage message = messages.message(model);
      ChatMessage sent = message;
      if (!renders_calls && !sent.tool_calls.empty())
        sent.content += spelled(syntax, sent.tool_calls);
      const std::string text = trip.written(sent);
      CAPTURE(text);
      CHECK(canonical(read_reply(text, trip.options, 9, messages.random).message) ==
            canonical(message));
    }

    if (!renders_calls) continue;
    ChatMessage plain{"assistant", "",
                      std::vector(model.most_calls, ToolCall{"", "look_up", "{}"})};
    const std::string text = trip.written(plain);
    for (ToolCall& call : plain.tool_calls) {
      if (syntax.arguments == ArgumentStyle::Tagged) call.arguments.clear();
    }
    CHECK_CONTAINS(text, spelled(syntax, plain.tool_calls));
  }
}

TEST_CASE("a family with a format of its own is not taken for a known one") {
  for (const std::string_view file :
       {"trl/glm4moe.jinja", "trl/gptoss.jinja", "trl/mistral_v3.jinja", "trl/phi4_mini.jinja"}) {
    const auto path = published_template(file);
    if (path) CHECK_MESSAGE(reply_syntax_of(read_text_file(*path, 1U << 20)).family.empty(), file);
  }
}

}  // namespace
}  // namespace calrt::test
