// Keeping conversations in their KV rows, and prefilling their next prompts ahead.
#include <thread>

#include "calrt/device/recording.h"
#include "calrt/device/registry.h"
#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "calrt/llm/model_text.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"
#include "harness/paths.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kByteVocabulary = 320;
constexpr std::string_view kQuestion = "And then?";
/// In bytes, which are tokens here: the question, the end of its turn and the start of the
/// answer's.
constexpr std::uint32_t kNewTokens = kQuestion.size() + 1 + 3;

/// Like a reasoning model's, this template does not show a reply as the model wrote it.
constexpr std::string_view kForgetfulTemplate =
    "{% for m in messages %}<|im_start|>{{ m.role[0] }}:"
    "{{ m.content | length if m.role == 'assistant' else m.content }}<|im_end|>{% endfor %}"
    "<|im_start|>a:";

struct ChatModel {
  explicit ChatModel(LanguagePackageSpec spec, std::string_view source = kForgetfulTemplate) {
    spec.vocabulary = kByteVocabulary;
    spec.context_length = 1024;
    package = build_language_package(scratch / "package", spec);
    write_byte_tokenizer(package.root, kByteVocabulary);
    text = ModelText::load(package);
    text.chat_template = ChatTemplate::parse(source);
    text.end_ids.clear();
  }

  Scratch scratch;
  Calbin package;
  ModelText text;
};

class ChatUser {
 public:
  ChatUser(const ChatModel& model, const std::string& name)
      : model_(model), messages_{{"system", std::string(200, 's')}}, question_(name) {}

  /// Returns how many tokens the turn waited for.
  template <typename Generate>
  std::uint32_t turn_with(const Generate& generate) {
    messages_.push_back({"user", std::exchange(question_, kQuestion)});
    GenerationRequest request = model_.text.request_for_chat(messages_);
    request.max_new_tokens = 6;
    const GenerationResult result = generate(request);
    if (checks_formula) CHECK(result.tokens == formula_tokens(request.prompt, 6, kByteVocabulary));
    messages_.push_back(result.message);
    return result.stats.prompt_tokens - result.stats.cached_tokens;
  }
  std::uint32_t turn(Generator& generator) {
    return turn_with([&](const GenerationRequest& request) { return generator.generate(request); });
  }
  std::uint32_t turn(Engine& engine, bool pauses = true) {
    while (pauses && engine.status().warming > 0) std::this_thread::yield();
    return turn_with(
        [&](const GenerationRequest& request) { return engine.submit(request).result(); });
  }

  bool checks_formula = true;

 private:
  const ChatModel& model_;
  std::vector<ChatMessage> messages_;
  std::string question_;
};

Engine engine_for(const ChatModel& model, const EngineOptions& options = {},
                  const FakeOptions& fake = {}) {
  return Engine(model.package, {std::make_shared<FakeDevice>(fake)}, model.text.tokenizer, options);
}

}  // namespace

TEST_CASE("two chats with one system prompt each keep a row, as tokens or as messages") {
  const ChatModel model({.kv_rows = 4, .rewindable = true});
  Engine engine = engine_for(model, {.warm_ahead = false});
  std::vector<Token> chats[] = {some_tokens(100) + some_tokens(5, 1),
                                some_tokens(100) + some_tokens(5, 2)};
  ChatUser users[] = {{model, "Ann"}, {model, "Bob"}};
  for (int turn = 0; turn < 4; ++turn) {
    for (std::vector<Token>& chat : chats) {
      const auto result = engine.submit({.prompt = chat, .max_new_tokens = 5}).result();
      CHECK(result.stats.cached_tokens == (turn == 0 ? 0 : chat.size() - 2));
      chat = chat + result.tokens + std::vector<Token>{7};
    }
    for (ChatUser& user : users) CHECK((user.turn(engine) < 25) == (turn > 0));
  }
}

TEST_CASE("after a pause a turn waits only for its new message, with no rewind") {
  for (const LanguagePackageSpec& spec : {kVendorShaped, LanguagePackageSpec{}}) {
    const ChatModel model(spec);
    Engine warm = engine_for(model);
    Engine cold = engine_for(model, {.warm_ahead = false});
    Executor executor(model.package, std::make_shared<FakeDevice>());
    Generator generator(executor, model.text.tokenizer);
    ChatUser users[] = {{model, "Ann"}, {model, "Ann"}, {model, "Ann"}};
    for (int turn = 0; turn < 5; ++turn) {
      CHECK((users[0].turn(warm) == kNewTokens) == (turn > 0));
      CHECK(users[1].turn(cold) > 200);
      CHECK((users[2].turn(generator) == kNewTokens) == (turn > 0));
      CHECK(generator.warm_ahead() > 200);
      CHECK(generator.warm_ahead() == 0);
    }
    CHECK(warm.status().warmed_tokens > 4 * 200);
    CHECK(cold.status().warmed_tokens == 0);
  }
}

TEST_CASE("warming that is cut short leaves a prefix, and goes on from it") {
  const ChatModel model({.prefill_chunk = 16});
  const auto device = std::make_shared<FakeDevice>();
  Executor executor(model.package, device);
  Generator generator(executor, model.text.tokenizer);
  ChatUser user(model, "Ann");
  const std::uint32_t first = user.turn(generator);
  for (const std::uint64_t jobs : {3, 2}) {
    const std::uint64_t last = device->job_count() + jobs;
    CHECK(generator.warm_ahead([&] { return device->job_count() == last; }) == 16 * jobs);
    CHECK(device->job_count() == last);
  }
  const std::uint32_t rest = user.turn(generator);
  CHECK((rest > first - 80 && rest < first - 50));
}

TEST_CASE("nothing is warmed where the row already leads to the next prompt") {
  const ChatModel model(
      {}, "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<|im_end|>{% endfor %}a:");
  Engine engine = engine_for(model, {}, {.follow = {':', 'x', 'y', 'x'}});
  ChatUser user(model, "Ann");
  user.checks_formula = false;
  for (int turn = 0; turn < 3; ++turn) CHECK((user.turn(engine) < 20) == (turn > 0));
  CHECK(engine.status().warmed_tokens == 0);
}

TEST_CASE(
    "a system prompt that chats share is warmed in an empty row, or in one that they fight over") {
  for (const std::uint32_t rows : {4, 1}) {
    const ChatModel model({.kv_rows = rows});
    Engine engine = engine_for(model);
    for (int user = 0; user < 16; ++user) {
      const std::uint32_t waited = ChatUser(model, std::to_string(user)).turn(engine);
      if (user == 2 && rows == 4) CHECK(waited < 10);
      if (user > 12) CHECK(waited < 10);
    }
    // One who has the device to themselves again gets their own turns warmed.
    ChatUser last(model, "Ann");
    for (int turn = 0; turn < 2; ++turn) last.turn(engine);
    CHECK(last.turn(engine) == kNewTokens);
  }
}

TEST_CASE("requests that cut into warming, and faults in it, change no token") {
  using enum FakeFault::Kind;
  for (std::uint32_t seed = 0; seed < 12; ++seed) {
    const ChatModel model({.kv_rows = 1 + seed % 3,
                           .graphs = static_cast<LanguageGraphs>(seed / 4),
                           .rewindable = seed % 2 == 0});
    FakeOptions fake;
    for (std::uint64_t job = 20 + seed; job < 4000; job += job / 2 + 300) {
      fake.faults.push_back({job % 2 == 0 ? Error : Unplug, job});
    }
    Engine engine = engine_for(model, {}, fake);
    ChatUser users[] = {{model, "Ann"}, {model, "Bob"}, {model, "Cy"}};
    for (std::uint32_t turn = 0; turn < 15; ++turn)
      users[turn * turn / 3 % 3].turn(engine, turn % 4 == 0);
  }
}

TEST_CASE("a recorded chat is not warmed, so it plays however long the pauses are") {
  const ChatModel model({});
  const std::string file = model.scratch / "chat.rec";
  for (const bool records : {true, false}) {
    Engine engine(model.package,
                  {records ? std::make_shared<RecordingDevice>(std::make_shared<FakeDevice>(), file)
                           : open_device("replay:path=" + file)},
                  model.text.tokenizer);
    ChatUser user(model, "Ann");
    for (int turn = 0; turn < 3; ++turn) user.turn(engine, records);
    CHECK(engine.status().warmed_tokens == 0);
  }
}

TEST_CASE("an engine's recording of release 0e5099c plays, on the rows that it chose") {
  const Calbin package = load_calbin(source_path("testdata/small-llm"));
  const std::string file = source_path("testdata/recordings/small-llm-engine-version-1.rec");
  Engine engine(package, {open_device("replay:path=" + file)}, std::nullopt);
  std::vector<Token> prompt(20, 5);
  for (const Token last : {6, 7}) {
    prompt.back() = last;
    const auto result = engine.submit({.prompt = prompt, .max_new_tokens = 1}).result();
    CHECK(result.tokens == formula_tokens(prompt, 1, 1000));
    CHECK(result.stats.cached_tokens == (last == 6 ? 0 : 19));
  }
}

}  // namespace calrt::test
