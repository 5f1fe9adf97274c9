#include <chrono>
#include <cmath>
#include <future>
#include <thread>

#include "harness/byte_tokenizer.h"
#include "harness/formula.h"
#include "tools/bindings/c/handles.h"

namespace calrt::test {
namespace {

// After a line feed it says "Hi é", a byte at a time, and ends.
constexpr const char* kSaysHi = "fake:follow=10/72/105/32/195/169/258";
// A generation from token 1 outlasts any test.
constexpr const char* kEndless = "fake:follow=1/1,job_ms=2";
constexpr LanguagePackageSpec kLongContext{.context_length = 1'000'000};
constexpr calrt_request kEndlessRequest{.text = "\x01"};

struct Collected {
  Tokens tokens;
  std::vector<std::string> texts;
  std::vector<std::vector<calrt_logprob>> logprobs;

  static std::int32_t add(void* user, const calrt_piece* piece) {
    auto& self = *static_cast<Collected*>(user);
    CHECK(piece->struct_size == sizeof *piece);
    CHECK(piece->text[piece->text_size] == '\0');
    if (piece->has_token) self.tokens.push_back(piece->token);
    self.texts.emplace_back(piece->text, piece->text_size);
    self.logprobs.emplace_back(piece->logprobs, piece->logprobs + piece->logprob_count);
    return 0;
  }
};

JsonDocument engine_status(const Owned<calrt_engine>& engine) {
  char* json = nullptr;
  ok(calrt_engine_status(engine.get(), &json));
  return take_json(json);
}

void wait_until_streaming(const Owned<calrt_generation>& generation) {
  const calrt_result* result = nullptr;
  for (Collected pieces; pieces.tokens.empty(); std::this_thread::yield()) {
    ok(calrt_generation_poll(generation.get(), Collected::add, &pieces, &result));
    REQUIRE(result == nullptr);
  }
}

/// What ChatML makes of each (role, content), in ids.
Tokens chatml(std::initializer_list<std::string_view> turns) {
  Tokens tokens;
  for (const std::string_view turn : turns) {
    if (!tokens.empty()) tokens.insert(tokens.end(), {kImEnd, '\n'});
    tokens.push_back(kImStart);
    for (const calrt_token token : bytes_of(turn)) tokens.push_back(token);
  }
  return tokens;
}

TEST_CASE("a wait that runs out of time gives no result, and the generation goes on") {
  const CModel model(kLongContext);
  const auto engine = model.engine({kEndless});
  const auto generation = submit(engine, kEndlessRequest);
  Collected pieces;
  const calrt_result* result = nullptr;
  const auto start = std::chrono::steady_clock::now();
  ok(calrt_generation_wait_for(generation.get(), 30, Collected::add, &pieces, &result));
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(30));
  CHECK(result == nullptr);

  // This reader never catches up with the engine.
  const auto dawdle = [](void* user, const calrt_piece* piece) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return Collected::add(user, piece);
  };
  while (pieces.tokens.empty()) {
    ok(calrt_generation_wait_for(generation.get(), 30, Collected::add, &pieces, &result));
  }
  const std::size_t before = pieces.tokens.size();
  ok(calrt_generation_wait_for(generation.get(), 30, dawdle, &pieces, &result));
  CHECK((result == nullptr && pieces.tokens.size() <= before + 2));

  calrt_generation_cancel(generation.get());
  ok(calrt_generation_wait_for(generation.get(), UINT32_MAX, Collected::add, &pieces, &result));
  REQUIRE(result != nullptr);
  CHECK(pieces.tokens == Tokens(result->tokens, result->tokens + result->token_count));
}

TEST_CASE("ids, text and messages each give the formula's tokens") {
  const CModel model;
  const auto engine = model.engine();
  const Tokens ids{3, 1, 4};
  const calrt_message chat[]{{"system", "Be brief."}, {"user", "é?"}};
  const std::pair<calrt_request, Tokens> cases[]{
      {{.tokens = ids.data(), .token_count = 3}, ids},
      {{.text = "naïve"}, bytes_of("naïve")},
      {{.messages = chat, .message_count = 2},
       chatml({"system\nBe brief.", "user\né?", "assistant\n"})}};
  for (auto [request, prompt] : cases) {
    request.max_new_tokens = 6;
    request.end_ids = ids.data();  // With a count of 0: none.
    const Answer answer = finish(submit(engine, request));
    CHECK(answer.tokens == formula_tokens(prompt, 6, kVocabulary));
    CHECK(answer.counts.prompt_tokens == prompt.size());
    CHECK(answer.counts.finish_reason == CALRT_FINISH_LENGTH);
  }
}

TEST_CASE("every field of a message reaches the template") {
  const CModel model;
  model.folder.write("chat_template.jinja",
                     "{% set m = messages[0] %}{% set c = m.tool_calls[0] %}"
                     "{{ m.role }} {{ m.content }} {{ m.name }} {{ m.reasoning_content }} "
                     "{{ m.tool_call_id }} {{ c.id }} {{ c.function.name }} "
                     "{{ c.function.arguments.x }} {{ tools[0].t }} {{ v }}");
  const calrt_tool_call call{"f", "g", R"({"x": "h"})"};
  const calrt_message message{"a", "b", "c", "d", "e", &call, 1};
  const Answer answer = finish(submit(model.engine(), {.messages = &message,
                                                       .message_count = 1,
                                                       .tools = R"([{"t": "i"}])",
                                                       .template_variables = R"({"v": "j"})",
                                                       .max_new_tokens = 3}));
  CHECK(answer.tokens == formula_tokens(bytes_of("a b c d e f g h i j"), 3, kVocabulary));

  model.folder.write("chat_template.jinja", "{{ messages[0].content }}");
  CHECK_ERROR(submit(model.engine(), {.messages = &message, .message_count = 1, .tools = "[{}]"}),
              Unsupported, "ignore tools");
}

TEST_CASE("pieces hold whole characters, and end at an end id or a stop string") {
  const CModel model;
  const auto engine = model.engine({kSaysHi});
  Collected pieces;
  const auto generation = submit(engine, {.text = "\n"});
  const Answer answer = finish(generation, Collected::add, &pieces);
  CHECK(pieces.texts == std::vector<std::string>{"H", "i", " ", "", "é"});
  CHECK(pieces.tokens == answer.tokens);
  CHECK(pieces.logprobs[0].empty());
  CHECK(answer.text == "Hi é");
  CHECK(answer.counts.finish_reason == CALRT_FINISH_STOP);
  CHECK(answer.counts.time_to_first_token_ns > 0);
  CHECK(finish(generation).text == "Hi é");

  const char* stop = "i ";
  CHECK(finish(submit(engine, {.text = "\n", .stop = &stop, .stop_count = 1})).text == "H");
  const calrt_token end = ' ';
  CHECK(finish(submit(engine, {.text = "\n", .end_ids = &end, .end_id_count = 1})).text == "Hi");
}

TEST_CASE("max_new_tokens of 0 and of CALRT_NONE both set no limit") {
  const CModel model;
  const auto engine = model.engine({kSaysHi});
  for (const std::uint32_t limit : {0U, CALRT_NONE}) {
    CHECK(finish(submit(engine, {.text = "\n", .max_new_tokens = limit})).text == "Hi é");
  }
  CHECK(finish(submit(engine, {.text = "\n", .max_new_tokens = 1})).text == "H");
}

TEST_CASE("log-probabilities come with their alternatives") {
  const CModel model;
  const auto engine = model.engine({kSaysHi});
  for (const std::uint32_t asked : {CALRT_NONE, 2U}) {
    Collected pieces;
    finish(submit(engine, {.text = "\n", .logprobs = asked}), Collected::add, &pieces);
    const std::vector<calrt_logprob>& first = pieces.logprobs.at(0);
    REQUIRE(first.size() == (asked == 2 ? 3 : 1));
    CHECK(first[0].token == 'H');
    CHECK(first[0].logprob < 0);
    // The fake's other logits are at least 4 below its best.
    if (asked == 2) CHECK((first[1].token == 'H' && first[2].logprob <= first[0].logprob - 3.99F));
  }
}

TEST_CASE("sampling is the model's unless a request brings its own") {
  const CModel model;
  model.folder.write("generation_config.json",
                     R"({"do_sample": true, "temperature": 50, "top_k": 200, "top_p": 0.75})");
  const auto engine = model.engine({kSaysHi});
  calrt_sampling sampling{sizeof sampling};
  const calrt_request request{.text = "\n", .sampling = &sampling, .max_new_tokens = 16};
  const auto text = [&] { return finish(submit(engine, request)).text; };
  CHECK(text() == "Hi é");
  CHECK(finish(submit(engine, {.text = "\n", .max_new_tokens = 16})).text != "Hi é");

  const calrt_logit_bias bias{'z', 100};
  sampling = {.struct_size = sizeof sampling, .logit_bias = &bias, .logit_bias_count = 1};
  CHECK(text() == std::string(16, 'z'));

  ok(calrt_engine_default_sampling(engine.get(), &sampling));
  CHECK((sampling.temperature == 50 && sampling.top_k == 200 && sampling.top_p == 0.75F));
  sampling.has_seed = 1;
  const std::string seeded = text();
  CHECK(text() == seeded);
  sampling.seed = 1;
  CHECK(text() != seeded);
  sampling.top_k = 1;
  CHECK(text() == "Hi é");
}

TEST_CASE("a request that cannot be served fails when it is submitted") {
  const CModel model({.context_length = 4});
  const auto engine = model.engine();
  const calrt_message nameless{.content = "a"};
  const char* no_stop = nullptr;
  CHECK_ERROR(submit(engine, {}), InvalidArgument, "exactly one of");
  CHECK_ERROR(submit(engine, {.token_count = 1, .text = "a"}), InvalidArgument, "2 prompts");
  CHECK_ERROR(submit(engine, {.token_count = 1}), InvalidArgument, "request->tokens");
  CHECK_ERROR(submit(engine, {.message_count = 1}), InvalidArgument, "request->messages");
  CHECK_ERROR(submit(engine, {.messages = &nameless, .message_count = 1}), InvalidArgument, "role");
  CHECK_ERROR(submit(engine, {.text = "a", .tools = "[]"}), InvalidArgument, "messages");
  CHECK_ERROR(submit(engine, {.text = "a", .stop = &no_stop, .stop_count = 1}), InvalidArgument,
              "stop string");
  CHECK_ERROR(submit(engine, {.text = "a", .end_id_count = 1}), InvalidArgument, "end_ids");
  CHECK_ERROR(submit(engine, {.text = "\xff"}), BadInput, "UTF-8");
  CHECK_ERROR(submit(engine, {.text = "four"}), ContextFull, "4");

  constexpr std::size_t kSize = sizeof(calrt_sampling);
  const std::pair<calrt_sampling, std::string_view> samplings[]{
      {{.struct_size = kSize, .temperature = -1}, "temperature"},
      {{.struct_size = kSize, .top_p = 2}, "top_p"},
      {{.struct_size = kSize, .min_p = 2}, "min_p"},
      {{.struct_size = kSize, .repetition_penalty = -1}, "repetition_penalty"},
      {{.struct_size = kSize, .presence_penalty = NAN}, "presence_penalty"},
      {{.struct_size = kSize, .frequency_penalty = NAN}, "frequency_penalty"},
      {{.struct_size = kSize, .seed = 5}, "has_seed"},
      {{.struct_size = kSize, .logit_bias_count = 1}, "logit_bias"}};
  for (const auto& bad : samplings) {
    CHECK_ERROR(submit(engine, {.text = "a", .sampling = &bad.first}), InvalidArgument, bad.second);
  }
}

TEST_CASE("a generation is cancelled by its callback, another thread, or the engine's end") {
  const CModel model(kLongContext);
  auto engine = model.engine({kEndless});
  const auto generation = submit(engine, kEndlessRequest);
  const auto finish_reason = [&] { return finish(generation).counts.finish_reason; };
  SUBCASE("callback") {
    int calls = 0;
    const auto third_declines = [](void* count, const calrt_piece*) -> std::int32_t {
      return ++*static_cast<int*>(count) == 3;
    };
    ok(calrt_generation_wait(generation.get(), third_declines, &calls, nullptr));
    CHECK(calls == 3);
    CHECK(finish_reason() == CALRT_FINISH_CANCELLED);
  }
  SUBCASE("thread") {
    wait_until_streaming(generation);
    auto waiter = std::async(std::launch::async, finish_reason);
    calrt_generation_cancel(generation.get());
    CHECK(waiter.get() == CALRT_FINISH_CANCELLED);
  }
  SUBCASE("engine") {
    engine.reset();
    CHECK(finish_reason() == CALRT_FINISH_CANCELLED);
  }
}

TEST_CASE("an exception from a callback comes back as an error") {
  const CModel model;
  const auto engine = model.engine({kSaysHi});
  const auto generation = submit(engine, {.text = "\n"});
  const auto throws = [](void*, const calrt_piece*) -> std::int32_t { throw 1; };
  CHECK_ERROR(finish(generation, throws), Internal, "calrt_generation_wait");
  CHECK(finish(generation).text == "Hi é");
}

TEST_CASE("two devices serve two requests, and a queue of none refuses a third") {
  const CModel model(kLongContext);
  const auto engine = model.engine({kEndless, kEndless}, {.max_queued = CALRT_NONE});
  CHECK(calrt_engine_info(engine.get())->kv_rows == 2);
  const auto first = submit(engine, kEndlessRequest);
  const auto second = submit(engine, kEndlessRequest);
  wait_until_streaming(first);
  wait_until_streaming(second);
  CHECK_ERROR(submit(engine, kEndlessRequest), QueueFull, "");

  const JsonDocument status = engine_status(engine);
  CHECK(status.root().at("ready").as_bool());
  CHECK(status.root().at("running").as_uint32() == 2);
  CHECK(status.root().at("rejected").as_uint32() == 1);
  CHECK(status.root().at("devices").elements().at(1).at("running").as_uint32() == 1);
}

TEST_CASE("a fault is outlived, or with no retries is the generation's error") {
  const CModel model;
  const calrt_request request{.text = "ab", .max_new_tokens = 4};
  const auto patient = model.engine({"fake:fault=unplug@2"});
  const Answer answer = finish(submit(patient, request));
  CHECK(answer.tokens == formula_tokens(bytes_of("ab"), 4, kVocabulary));
  CHECK(answer.counts.retries == 1);

  const auto impatient = model.engine({"fake:fault=unplug@2"}, {.retries = CALRT_NONE});
  const auto generation = submit(impatient, request);
  CHECK_ERROR(finish(generation), DeviceLost, "");
  CHECK_ERROR(finish(generation), DeviceLost, "");
}

TEST_CASE("a tokenizer from elsewhere gives text to a package with none") {
  const CModel model({.rewindable = true});
  const Scratch elsewhere;
  std::filesystem::rename(model.folder / "tokenizer.json", elsewhere / "tokenizer.json");
  std::filesystem::rename(model.folder / "tokenizer_config.json",
                          elsewhere / "tokenizer_config.json");
  CHECK_ERROR(submit(model.engine(), {.text = "a"}), Unsupported, "tokenizer");

  const auto engine = model.engine({kSaysHi}, {.tokenizer_folder = elsewhere.path().c_str()});
  CHECK(finish(submit(engine, {.text = "abc\n"})).text == "Hi é");
  CHECK(finish(submit(engine, {.text = "abx\n"})).counts.cached_tokens == 2);
}

}  // namespace
}  // namespace calrt::test
