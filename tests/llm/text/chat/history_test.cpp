#include <algorithm>
#include <random>

#include "calrt/llm/generator.h"
#include "chat_model.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "text/chat/chat_forecast.h"
#include "text/chat/history_fit.h"

namespace calrt::test {
namespace {

ChatMessage call_of(const std::string& id) {
  return {.role = "assistant", .tool_calls = {{id, "f", "{}"}}};
}

TEST_CASE("truncation keeps the system prompt and the newest whole turns, with room to answer") {
  const ModelText model = chat_model();
  std::mt19937 random(1);
  const auto words = [&] {
    return std::string(random() % 40, static_cast<char>('a' + random() % 26));
  };
  for (int trial = 0; trial < 40; ++trial) {
    Chat chat{{"system", "Be brief."}, {"developer", "Be kind."}};
    std::vector<std::size_t> turn_starts;
    for (std::size_t turns = 1 + random() % 30; turn_starts.size() < turns;) {
      if (!turn_starts.empty()) chat.push_back({"assistant", words()});
      turn_starts.push_back(chat.size());
      if (turn_starts.size() > 1 && random() % 8 == 0) chat.push_back({"system", words()});
      chat.push_back({"user", words()});
      if (random() % 2 == 0) continue;
      chat.insert(chat.end(), {call_of("1"), {"tool", words()}});
      if (random() % 2 == 0) chat.insert(chat.end(), {{"user", "Hurry."}, {"tool", words()}});
    }
    const auto answer = static_cast<std::uint32_t>(1 + random() % 900);
    const auto request = model.request_for_chat_within(
        chat, {.truncate_history = true, .answer_tokens = answer}, 1000);
    const std::size_t budget = 1000 - std::min(answer, 500U);
    CHECK(request.prompt.size() <= budget);
    CHECK((request.dropped_messages == 0) ==
          (model.request_for_chat(chat).prompt.size() <= budget));
    CHECK(std::ranges::count(turn_starts, 2 + request.dropped_messages) == 1);
    chat.erase(chat.begin() + 2, chat.begin() + 2 + static_cast<long>(request.dropped_messages));
    CHECK(request.prompt == model.request_for_chat(chat).prompt);
  }
}

TEST_CASE("a request holds no copy of a huge history, and its next prompt is still foretold") {
  const ModelText model = chat_model();
  const auto request_for = [&](const Chat& chat) {
    return model.request_for_chat_within(chat, {.truncate_history = true}, 1000);
  };
  const std::string huge(2 << 20, 'x');
  Chat chat{{"system", "s"}, {"user", huge}, {"assistant", "a"}, {"user", "q"}};
  const auto forecast = request_for(chat).forecast;
  REQUIRE(forecast);
  CHECK(request_for({chat[0], chat[3]}).forecast->continues(*forecast));

  const ChatMessage reply{"assistant", "b"};
  chat.insert(chat.end(), {reply, {"user", "Z"}});
  std::vector<Token> next = request_for(chat).prompt;
  next.erase(std::ranges::find(next, Token{'Z'}), next.end());
  CHECK(forecast->next_prompt(reply) == next);

  // This template shows no thoughts.
  CHECK_FALSE(request_for({{.role = "assistant", .reasoning_content = huge}, chat[3]}).forecast);
}

TEST_CASE("an agent's one long turn keeps its question and its newest calls") {
  const ModelText model = chat_model();
  Chat chat{{"system", "s"}, {"user", "old"}, {"assistant", "old"}, {"user", "task"}};
  for (int step = 0; step < 50; ++step) {
    chat.insert(chat.end(), {call_of("1"), {"tool", std::to_string(step)}, {"tool", "more"}});
  }
  const auto request = model.request_for_chat_within(chat, {.truncate_history = true}, 1000);
  CHECK(request.prompt.size() <= 750);
  CHECK(request.prompt.size() > 300);
  REQUIRE((request.dropped_messages - 2) % 3 == 0);
  chat.erase(chat.begin() + 4, chat.begin() + 2 + static_cast<long>(request.dropped_messages));
  chat.erase(chat.begin() + 1, chat.begin() + 3);
  CHECK(request.prompt == model.request_for_chat(chat).prompt);
}

TEST_CASE("a last message is never cut: it takes the answer's room, or is refused") {
  const ModelText model = chat_model();
  const ChatOptions options{.truncate_history = true};
  Chat chat{{"user", "a"}, {"assistant", "b"}, {"user", std::string(900, 'x')}};
  CHECK(model.request_for_chat_within(chat, options, 1000).prompt ==
        model.request_for_chat(Chat{chat.back()}).prompt);
  chat.back().content.resize(9000, 'x');
  CHECK_ERROR(model.request_for_chat_within(chat, options, 1000), ContextFull,
              "prompt is too long");
  CHECK_ERROR(model.request_for_chat(chat, options), InvalidArgument, "context length");
  CHECK_ERROR(model.request_for_chat_within(Chat{{"system", chat.back().content}}, options, 1000),
              ContextFull, "prompt is too long");
  CHECK(model.request_for_chat_within({}, options, 1000).dropped_messages == 0);
}

TEST_CASE("a stateless client's long chat stays cached between rare, large cuts") {
  constexpr int kTurns = 200;
  const ModelText model = chat_model();
  // The KV cannot be rewound, so a cut costs all of it.
  FakeModel fake({.vocabulary = 300, .context_length = 2048}, {.follow = {'\n', 'O', 'K', kImEnd}});
  Generator generator(fake.executor, model.tokenizer);
  std::mt19937 random(2);
  Chat chat{{"system", "Be brief."}};
  std::size_t dropped = 0;
  std::size_t previous_length = 0;
  std::size_t cuts = 0;
  std::size_t prompt_tokens = 0;
  std::size_t cached_tokens = 0;
  for (int turn = 0; turn < kTurns; ++turn) {
    chat.push_back({"user", std::string(1 + random() % 40, 'q')});
    const auto request = model.request_for_chat_within(chat, {.truncate_history = true}, 2048);
    const GenerationResult result = generator.generate(request);
    CHECK(result.text == "OK");
    CHECK(request.prompt.size() <= 1536);
    if (request.dropped_messages == dropped) {
      CHECK(result.stats.cached_tokens >= previous_length);
    } else {
      CHECK(request.dropped_messages >= dropped + 10);
      CHECK(request.prompt.size() >= 1536 / 2);
      ++cuts;
    }
    dropped = request.dropped_messages;
    previous_length = request.prompt.size();
    prompt_tokens += result.stats.prompt_tokens;
    cached_tokens += result.stats.cached_tokens;
    chat.push_back(result.message);
  }
  // No step is less than a quarter of the room.
  CHECK(cuts > 0);
  CHECK(cuts <= 4 * model.request_for_chat(chat).prompt.size() / 1536);
  CHECK(cached_tokens * 10 >= prompt_tokens * 8);
  MESSAGE(cuts, " cuts; ", cached_tokens, " of ", prompt_tokens, " prompt tokens were cached");
}

TEST_CASE("the work of truncating does not grow with the history") {
  const auto messages_rendered = [](std::size_t length) {
    Chat chat;
    while (chat.size() < length) chat.push_back({chat.size() % 2 == 0 ? "user" : "assistant"});
    std::size_t rendered = 0;
    const auto request = fit_history(chat, 1000, [&](std::span<const ChatMessage> kept) {
      rendered += kept.size();
      return GenerationRequest{.prompt = std::vector<Token>(kept.size() * 10)};
    });
    CHECK(request.prompt.size() >= 500);
    CHECK(request.prompt.size() <= 1000);
    return rendered;
  };
  for (const std::size_t length : {1'001U, 20'001U, 200'001U})
    CHECK(messages_rendered(length) < 2000);

  // More than a template may be given at once.
  const Chat huge(400, {"user", std::string(100'000, 'x')});
  const ModelText model = chat_model("{% for m in messages %}{{ m.content[:100] }}{% endfor %}");
  CHECK(model.request_for_chat_within(huge, {.truncate_history = true}, 1000).prompt.size() >= 400);
}

}  // namespace
}  // namespace calrt::test
