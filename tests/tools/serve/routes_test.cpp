#include <fmt/format.h>

#include "harness/check.h"
#include "harness/formula.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

std::string chat_of(std::string_view messages, std::string_view fields = R"("n": 1)") {
  return fmt::format(R"({{"model": "tiny", "messages": [{}], {}}})", messages, fields);
}

constexpr std::string_view kGreeting = R"({"role": "user", "content": "hi"})";

TEST_CASE("a chat gives the same text streamed and not, up to a stop string") {
  const ServerRig rig({.fake = {.script = {chat_reply("hi", "Hello \xF0\x9F\x98\x8A END more")}}});
  const Answer whole = rig.post(kChatPath, chat_of(kGreeting, R"("stop": "END")"));
  CHECK(whole.at("choices.0.message.content") == "Hello \xF0\x9F\x98\x8A ");
  CHECK(whole.at("choices.0.finish_reason") == "stop");
  const Answer stream = rig.post(kChatPath, chat_of(kGreeting, R"("stop": "END", "stream": true)"));
  CHECK_CONTAINS(stream.headers, "text/event-stream; charset=utf-8");
  CHECK(stream.joined("choices.0.delta.content") == "Hello \xF0\x9F\x98\x8A ");
  CHECK(stream.body.ends_with("data: [DONE]\n\n"));

  const Answer cut = rig.post(kChatPath, chat_of(kGreeting, R"("max_tokens": 8, "stream": true)"));
  CHECK(cut.joined("choices.0.delta.content") == "Hello \xEF\xBF\xBD");
  CHECK(cut.joined("choices.0.finish_reason").ends_with("length"));
}

TEST_CASE("the second turn of a chat prefills only what is new") {
  const ServerRig rig({.fake = {.script = {chat_reply("hi", "Hello"), chat_reply("bye", "Bye")}}});
  const Answer first = rig.post(kChatPath, chat_of(kGreeting));
  // "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n", and "Hello".
  CHECK(first.at("usage") == R"({"prompt_tokens":21,"completion_tokens":5,"total_tokens":26,)"
                             R"("prompt_tokens_details":{"cached_tokens":0}})");
  const std::uint64_t jobs_before = rig.device().fake.job_count();
  const Answer second = rig.post(
      kChatPath, chat_of(std::string(kGreeting) + R"(, {"role": "assistant", "content": "Hello"},
                                                      {"role": "user", "content": "bye"})"));
  CHECK(second.at("choices.0.message.content") == "Bye");
  CHECK(second.at("usage.prompt_tokens") == "50");
  CHECK(second.at("usage.prompt_tokens_details.cached_tokens") == "26");
  CHECK(rig.device().fake.job_count() - jobs_before == 2 + 3);  // 24 new tokens are two chunks.
}

TEST_CASE("a seed repeats a sample, and a bias overrules the model") {
  const ServerRig rig;
  const auto sample = [&](std::string_view fields) {
    return rig
        .post(kCompletionsPath, fmt::format(R"({{"prompt": "a", "temperature": 2, {}}})", fields))
        .at("choices.0.text");
  };
  CHECK(sample(R"("seed": 1)") == sample(R"("seed": 1)"));
  CHECK(sample(R"("seed": 1)") != sample(R"("seed": 2)"));
  CHECK(sample(R"("logit_bias": {"120": 100})") == std::string(16, 'x'));
}

TEST_CASE("log-probabilities are the model's, streamed or not") {
  const auto a_or_b = [](std::span<const Token>, std::span<float> logits) {
    std::ranges::fill(logits, -100.0F);
    logits['a'] = 1;
    logits['b'] = 0;
  };
  const ServerRig rig({.fake = {.logits = a_or_b}});
  const Answer chat = rig.post(
      kChatPath, chat_of(kGreeting, R"("max_tokens": 1, "logprobs": true, "top_logprobs": 2)"));
  CHECK(chat.at("choices.0.logprobs.content.0.top_logprobs.1.token") == "b");
  // ln(e / (e + 1))
  CHECK(std::stod(chat.at("choices.0.logprobs.content.0.logprob")) == doctest::Approx(-0.313262));
  const Answer stream = rig.post(
      kCompletionsPath, R"({"prompt": "x", "max_tokens": 3, "logprobs": 0, "stream": true})");
  CHECK(stream.joined("choices.0.logprobs.tokens.0") == "aaa");
  CHECK(stream.joined("choices.0.logprobs.text_offset.0") == "012");
}

TEST_CASE("the models, the metrics and the errors are served on one connection") {
  const ServerRig rig({.model_name = "org/tiny"});
  Client client = rig.connect();
  CHECK(client.request("GET", "/v1/models").answer().at("data.0.id") == "org/tiny");
  CHECK(client.request("GET", "/v1/models/org%2Ftiny").answer().at("max_model_len") == "1024");
  CHECK(client.request("GET", "/v1/models/other").answer().at("error.code") == "model_not_found");
  CHECK(client.post("/v1/embeddings", "{}").answer().status == 404);
  CHECK_CONTAINS(client.request("GET", kChatPath).answer().headers, "Allow: POST");

  const Answer full =
      client.post(kCompletionsPath, ids_request(std::vector<Token>(1024), 1, true)).answer();
  CHECK(full.status == 400);
  CHECK(full.at("error.type") == "invalid_request_error");
  CHECK(full.at("error.code") == "context_length_exceeded");
  CHECK(client.post(kCompletionsPath, ids_request({1, 2, 3}, 5, true)).answer().tokens().size() ==
        5);

  const std::string metrics = client.request("GET", "/metrics").answer().body;
  for (const std::string_view line :
       {"# TYPE calrt_requests_total counter", R"(calrt_requests_total{outcome="completed"} 1)",
        "calrt_prompt_tokens_total 3", "calrt_generated_tokens_total 5",
        R"(calrt_device_ready{device="0"} 1)", R"(calrt_http_responses_total{status="404"} 2)",
        R"(calrt_time_to_first_token_seconds_bucket{le="+Inf"} 1)"}) {
    CHECK_CONTAINS(metrics, fmt::format("\n{}\n", line));
  }
}

TEST_CASE("a stream outlives a device fault without a repeated or missing token") {
  using Kind = FakeFault::Kind;
  for (const Kind kind : {Kind::Error, Kind::Hang, Kind::Unplug}) {
    ServerRigOptions options{.fake = {.faults = {{kind, 6}}}};
    options.engine.executor.runtime.job_timeout = std::chrono::milliseconds(50);
    const ServerRig rig(options);
    const Answer answer = rig.post(kCompletionsPath, ids_request({1, 2, 3}, 12, true));
    CHECK(json_list(answer.tokens()) ==
          json_list(formula_tokens({1, 2, 3}, 12, kServedVocabulary)));
    CHECK(rig.device().fake.job_count() > 12);
  }
}

TEST_CASE("a failure ends a stream with an error event, and the next request works") {
  const ServerRig rig({.fake = {.faults = {{FakeFault::Kind::Nan, 4}, {FakeFault::Kind::Nan, 6}}}});
  const Answer stream = rig.post(kCompletionsPath, ids_request({1}, 9, true));
  CHECK(json_list(stream.tokens()) == json_list(formula_tokens({1}, 3, kServedVocabulary)));
  CHECK(json_at(events_of(stream.body).back(), "error.code") == "invalid_logits");
  const Answer whole = rig.post(kCompletionsPath, ids_request({1}, 9, false));
  CHECK(whole.status == 500);
  CHECK(whole.at("error.type") == "server_error");
  CHECK(json_list(rig.post(kCompletionsPath, ids_request({1}, 9, false)).tokens()) ==
        json_list(formula_tokens({1}, 9, kServedVocabulary)));
}

TEST_CASE("/health fails while the device is gone, and only then") {
  const ServerRig rig;
  CHECK(rig.get("/health").body ==
        R"({"status":"ok","devices":[{"name":"fake","hardware":false,"ready":true}]})");
  rig.device().is_gone = true;
  CHECK(rig.post(kCompletionsPath, ids_request({1}, 2, false)).status == 503);
  const Answer down = rig.get("/health");
  CHECK(down.status == 503);
  CHECK(down.at("status") == "down");
  CHECK_CONTAINS(down.at("devices.0.reason"), "the cable is out");
  CHECK_FALSE(rig.status().devices[0].final_fault);

  rig.device().is_gone = false;
  eventually([&] { return rig.get("/health").status == 200; });
  CHECK(rig.post(kCompletionsPath, ids_request({1}, 2, false)).status == 200);
}

TEST_CASE("the status has each KV row, and tokens as they come") {
  const ServerRig rig({.kv_rows = 2});
  rig.device().hold_from = 4;
  Client client = rig.connect();
  client.post(kCompletionsPath, ids_request({1, 2, 3, 4, 5}, 9, false));
  eventually([&] { return rig.device().is_holding.load(); });
  const Answer held = rig.get("/page-state");
  CHECK(held.at("devices.0.rows") ==
        R"([{"running":true,"tokens":8},{"running":false,"tokens":0}])");
  CHECK(held.at("devices.0.generated") == "3");

  rig.device().hold_from = HeldDevice::kNever;
  CHECK(client.answer().status == 200);
  const Answer done = rig.get("/page-state");
  // The last token has not been run.
  CHECK(done.at("devices.0.rows.0") == R"({"running":false,"tokens":13})");
  CHECK(done.at("devices.0.generated") == "9");
}

TEST_CASE("a prompt that cannot fit is too long on both routes, and is not counted to its end") {
  const ServerRig rig;
  for (const auto& [size, count] : {std::pair{1100, "has 11"}, {200'000, "has over 2048 tokens"}}) {
    const std::string text = '"' + std::string(size, 'x') + '"';
    for (const Answer& answer :
         {rig.post(kCompletionsPath, R"({"prompt": )" + text + "}"),
          rig.post(kChatPath, R"({"messages": [{"role": "user", "content": )" + text + "}]}")}) {
      CHECK(answer.status == 400);
      CHECK(answer.at("error.code") == "context_length_exceeded");
      CHECK_CONTAINS(answer.at("error.message"), "prompt is too long");
      CHECK_CONTAINS(answer.at("error.message"), count);
    }
  }
}

TEST_CASE("a body takes turns with those of its size, and not with much larger ones") {
  tools::BodyTurns turns;
  CHECK(&turns.turn_of(8'000'000) == &turns.turn_of(7'000'000));
  CHECK(&turns.turn_of(70'000) == &turns.turn_of(tools::kSmallBodyBytes + 1));
  for (std::size_t size = 4 * std::size_t{70'000}; size < tools::kMaxBodyBytes; size += 100'000) {
    CHECK(&turns.turn_of(size) != &turns.turn_of(70'000));
  }
  CHECK(&turns.turn_of(tools::kMaxBodyBytes) != &turns.turn_of(8'000'000));
}

}  // namespace
}  // namespace calrt::test
