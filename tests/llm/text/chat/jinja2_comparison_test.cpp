// Compares with what testdata/templates/make_expected.py recorded from Python's Jinja2.
#include <cstdlib>
#include <thread>

#include "calrt/llm/chat_template.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "json/json.h"

namespace calrt::test {
namespace {

constexpr std::uint64_t kMaxRecordBytes = std::uint64_t{256} << 20;

struct Conversation {
  std::vector<ChatMessage> messages;
  ChatOptions options;
};

ChatMessage read_message(const JsonField& field) {
  const auto text = [&](std::string_view key) {
    return field.find(key) ? field.at(key).as_string() : std::string();
  };
  ChatMessage message{.role = text("role"),
                      .content = text("content"),
                      .tool_call_id = text("tool_call_id"),
                      .name = text("name"),
                      .reasoning_content = text("reasoning_content")};
  if (const auto calls = field.find("tool_calls")) {
    for (const JsonField& call : calls->elements()) {
      message.tool_calls.push_back({call.at("id").as_string(), call.at("name").as_string(),
                                    call.at("arguments").as_string()});
    }
  }
  return message;
}

std::vector<Conversation> read_conversations() {
  const auto document =
      JsonDocument::load(source_path("testdata/templates/conversations.json"), kMaxRecordBytes);
  std::vector<Conversation> conversations;
  for (const JsonField& field : document.root().elements()) {
    auto& [messages, options] = conversations.emplace_back();
    for (const JsonField& turn : field.at("messages").elements()) {
      messages.push_back(read_message(turn));
    }
    if (const auto tools = field.find("tools")) options.tools = dump_json(tools->value());
    if (const auto extra = field.find("variables")) options.variables = dump_json(extra->value());
    if (const auto add = field.find("add_generation_prompt")) {
      options.add_generation_prompt = add->as_bool();
    }
  }
  return conversations;
}

/// Checks that each `marker` in the prompt is marked in whole, or else not at all.
void check_marker(const MarkedText& prompt, std::string_view marker, bool marked) {
  for (std::size_t at = 0; (at = prompt.text.find(marker, at)) != std::string::npos; ++at) {
    std::size_t covered = 0;
    for (const TextRange& range : prompt.from_messages) {
      const std::size_t begin = std::max(range.begin, at);
      covered += std::max(begin, std::min(range.end, at + marker.size())) - begin;
    }
    CHECK_MESSAGE(covered == (marked ? marker.size() : 0), marker, " at ", at);
  }
}

void check_rendering(const std::string& source, const Conversation& conversation,
                     const JsonField& expected) {
  MarkedText prompt;
  try {
    prompt =
        ChatTemplate::parse(source, "template", {{"bos_token", "<BOS>"}, {"eos_token", "<EOS>"}})
            .render(conversation.messages, conversation.options);
  } catch (const Error& error) {
    CHECK_MESSAGE(expected.is_null(), std::string(error.what()));
    return;
  }
  CHECK(prompt.text == (expected.is_null() ? "(an error)" : expected.as_string()));
  check_marker(prompt, "<|INTRUDER|>", true);
  for (const char* own : {"<|open|>", "<|close|>", "<BOS>", "<EOS>", "<|im_end|>", "<|eot_id|>"}) {
    check_marker(prompt, own, false);
  }
}

TEST_CASE("templates render as in Jinja2") {
  const char* chosen = std::getenv("CALRT_TEMPLATES");
  const std::filesystem::path folder = chosen ? chosen : source_path("testdata/templates");
  const std::vector<Conversation> conversations = read_conversations();
  const auto record = JsonDocument::load(folder / "expected.json", kMaxRecordBytes);
  REQUIRE_FALSE(record.root().elements().empty());
  for (const JsonField& row : record.root().elements()) {
    const auto file = row.find("file");
    const std::string name = (file ? *file : row.at("source")).as_string();
    const std::string source = file ? read_file(folder / name) : name;
    const std::vector<JsonField> expected = row.at("expected").elements();
    REQUIRE(expected.size() == (file ? conversations.size() : 1));
    for (std::size_t index = 0; index < expected.size(); ++index) {
      INFO(name, ", conversation ", index);
      check_rendering(source, conversations[index], expected[index]);
    }
  }
}

TEST_CASE("threads share a template") {
  const auto shared =
      ChatTemplate::parse(read_file(source_path("testdata/templates/schemas.jinja")));
  const std::vector<Conversation> conversations = read_conversations();
  const auto render_all = [&] {
    std::string all;
    for (const Conversation& each : conversations)
      all += shared.render(each.messages, each.options).text;
    return all;
  };
  std::vector<std::string> results(4);
  {
    std::vector<std::jthread> threads;
    for (std::string& result : results) threads.emplace_back([&] { result = render_all(); });
  }
  for (const std::string& result : results) CHECK(result == render_all());
}

}  // namespace
}  // namespace calrt::test
