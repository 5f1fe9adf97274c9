#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "harness/check.h"
#include "harness/formula.h"
#include "serve/openai/request.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

/// What a stream's events for one choice have at `path` within it, joined.
std::string streamed_choice(const Answer& answer, std::size_t index, const std::string& path) {
  std::string joined;
  for (const std::string& event : events_of(answer.body)) {
    if (event == "[DONE]" || json_at(event, "choices.0.index") != std::to_string(index)) continue;
    const std::string part = json_at(event, "choices.0." + path);
    if (part != "absent" && part != "null") joined += part;
  }
  return joined;
}

/// After "a" the model has "b" or, less likely, "a". After anything else it ends its text.
FakeOptions b_after_a() {
  const Token end = chat_reply("", "").reply.back();
  return {.logits = [end](std::span<const Token> history, std::span<float> logits) {
    std::ranges::fill(logits, -100.0F);
    logits[history.back() == 'a' ? 'b' : end] = 1;
    logits['a'] = 0;
  }};
}

TEST_CASE("a seed gives distinct choices that repeat, streamed or not") {
  const ServerRig rig({.kv_rows = 2});
  const auto ask = [&](std::string_view fields) {
    return rig.post(kChatPath, fmt::format(R"({{"messages": [{{"role": "user", "content": "hi"}}],
        "temperature": 2, "max_tokens": 12, "ignore_eos": true, {}}})",
                                           fields));
  };
  const Answer whole = ask(R"("seed": 1, "n": 5)");
  const Answer stream =
      ask(R"("seed": 1, "n": 5, "stream": true, "stream_options": {"include_usage": true})");
  std::set<std::string> texts{ask(R"("seed": 2)").at("choices.0.message.content")};
  for (std::size_t index = 0; index < 5; ++index) {
    const std::string text = whole.at(fmt::format("choices.{}.message.content", index));
    texts.insert(text);
    CHECK(whole.at(fmt::format("choices.{}.index", index)) == std::to_string(index));
    CHECK(streamed_choice(stream, index, "delta.role") == "assistant");
    CHECK(streamed_choice(stream, index, "delta.content") == text);
    CHECK(streamed_choice(stream, index, "finish_reason") == "length");
  }
  CHECK(texts.size() == 6);
  CHECK(ask(R"("seed": 1)").at("choices.0") == whole.at("choices.0"));
  CHECK(whole.at("usage.prompt_tokens") == "21");
  CHECK(whole.at("usage.completion_tokens") == "60");
  const std::vector<std::string> events = events_of(stream.body);
  CHECK(std::ranges::count(events, "[DONE]") == 1);
  CHECK(json_at(events[events.size() - 2], "usage.total_tokens") == "81");
}

TEST_CASE("a list of prompts gives the choices of each in turn") {
  const ServerRig rig;
  const Answer answer = rig.post(kCompletionsPath, R"({"prompt": ["hi", [1, 2, 3]], "n": 2,
      "max_tokens": 4, "ignore_eos": true, "return_token_ids": true})");
  for (std::size_t index = 0; index < 4; ++index) {
    const auto prompt = index < 2 ? bytes_as_tokens("hi") : std::vector<Token>{1, 2, 3};
    CHECK(answer.at(fmt::format("choices.{}.token_ids", index)) ==
          json_list(formula_tokens(prompt, 4, kServedVocabulary)));
  }
  CHECK(answer.at("usage.prompt_tokens") == "5");
  CHECK_CONTAINS(rig.post(kCompletionsPath, R"({"prompt": ["a", "b"], "n": 65})").body,
                 "more than 128 choices");
  CHECK_CONTAINS(
      rig.post(kCompletionsPath,
               fmt::format(R"({{"prompt": "{}", "n": 128, "echo": true, "logprobs": 20}})",
                           std::string(400, 'a')))
          .body,
      "more than 1048576 tokens");
}

TEST_CASE("the log-probabilities of several choices are limited, and those of one are not") {
  const Scratch scratch;
  const ModelText model = ModelText::load(build_served_package(scratch / "package", 1));
  const auto parse = [&](std::string_view fields, std::uint32_t context) {
    return tools::parse_request(tools::Endpoint::Completions,
                                fmt::format(R"({{"prompt": [1], {}}})", fields), model,
                                kServedVocabulary, context);
  };
  // 128 choices of 1,024 tokens with 7 alternatives each come to 2^20.
  CHECK_NOTHROW(parse(R"("n": 128, "logprobs": 7, "max_tokens": 1024)", 40'960));
  CHECK_NOTHROW(parse(R"("n": 128, "logprobs": 7, "max_tokens": 1025)", 1024));
  CHECK_NOTHROW(parse(R"("n": 128, "max_tokens": 40000)", 40'960));
  CHECK_NOTHROW(parse(R"("logprobs": 20, "max_tokens": 130000)", 131'072));
  CHECK_THROWS_WITH(parse(R"("n": 128, "logprobs": 7, "max_tokens": 1025)", 40'960),
                    doctest::Contains("set max_tokens to 1024 or less"));
}

TEST_CASE("choices end together when one is refused or their client leaves") {
  const ServerRig rig({.kv_rows = 1, .engine = {.max_queued = 2}});
  rig.device().hold_from = 0;
  CHECK(rig.post(kCompletionsPath, R"({"prompt": "a", "n": 4})").status == 429);
  CHECK(rig.status().queued == 0);
  rig.device().hold_from = HeldDevice::kNever;
  eventually([&] { return rig.status().cancelled == 3; });

  rig.device().hold_from = 0;
  Client client = rig.connect();
  client.post(kCompletionsPath, R"({"prompt": "a", "n": 3, "stream": true})");
  eventually([&] { return rig.status().queued == 2; });
  client.close();
  eventually([&] { return rig.status().queued == 0; });
  rig.device().hold_from = HeldDevice::kNever;
  eventually([&] { return rig.status().cancelled == 6; });
}

TEST_CASE("a choice that fails is the last event of its stream") {
  const ServerRig rig({.kv_rows = 1, .fake = {.faults = {{FakeFault::Kind::Nan, 2}}}});
  const Answer answer = rig.post(kCompletionsPath, R"({"prompt": "a", "n": 3, "stream": true})");
  CHECK(json_at(events_of(answer.body).back(), "error.code") == "invalid_logits");
}

TEST_CASE("an echo has the prompt's log-probabilities, and an end token's") {
  const ServerRig rig({.fake = b_after_a()});
  const auto ask = [&](std::string_view fields) {
    return rig.post(kCompletionsPath, fmt::format(R"({{"echo": true, {}}})", fields));
  };
  const Answer scored = ask(R"("prompt": "aab", "logprobs": 1, "max_tokens": 0)");
  CHECK(scored.at("choices.0.text") == "aab");
  CHECK(scored.at("usage.completion_tokens") == "0");
  CHECK(scored.at("choices.0.logprobs.tokens") == R"(["a","a","b"])");
  CHECK(scored.at("choices.0.logprobs.token_logprobs.0") == "null");
  CHECK(scored.at("choices.0.logprobs.top_logprobs.0") == "null");
  const double total = std::log(std::exp(1.0) + 1);
  CHECK(std::stod(scored.at("choices.0.logprobs.token_logprobs.1")) == doctest::Approx(-total));
  CHECK(std::stod(scored.at("choices.0.logprobs.top_logprobs.1.b")) == doctest::Approx(1 - total));
  CHECK(std::stod(scored.at("choices.0.logprobs.token_logprobs.2")) == doctest::Approx(1 - total));

  const Answer ended = ask(R"("prompt": "é<|im_start|>a", "logprobs": 0)");
  CHECK(ended.at("choices.0.text") == "é<|im_start|>ab");
  CHECK(ended.at("choices.0.logprobs.tokens.5") == "<|im_end|>");
  CHECK(ended.at("choices.0.logprobs.text_offset") == "[0,1,1,13,14,15]");

  const Answer stream = ask(R"("prompt": ["aa", [97]], "logprobs": 0, "stream": true)");
  CHECK(streamed_choice(stream, 0, "text") == "aab");
  CHECK(streamed_choice(stream, 0, "logprobs.tokens") == R"(["a","a"]["b"]["<|im_end|>"])");
  CHECK(streamed_choice(stream, 1, "logprobs.text_offset") == "[0][1][2]");

  const std::uint64_t jobs = rig.device().fake.job_count();
  CHECK(ask(R"("prompt": [104, 105], "max_tokens": 0)").at("choices.0") ==
        R"({"index":0,"text":"hi","logprobs":null,"finish_reason":"length"})");
  CHECK(rig.device().fake.job_count() == jobs);
}

}  // namespace
}  // namespace calrt::test
