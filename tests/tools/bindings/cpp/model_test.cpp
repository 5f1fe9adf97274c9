#include "calrt/model.h"

#include <atomic>
#include <future>
#include <latch>

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/constraints.h"
#include "harness/formula.h"
#include "harness/scratch.h"
#include "harness/variable.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kModelVocabulary = 300;
constexpr const char* kSaysHi = "fake:follow=10/72/105/258";

struct ModelFolder {
  explicit ModelFolder(LanguagePackageSpec spec = {.kv_rows = 4}) {
    spec.vocabulary = kModelVocabulary;
    spec.context_length = 512;
    write_byte_tokenizer(folder, kModelVocabulary);
    build_language_package(folder, spec);
  }

  Scratch scratch;
  std::filesystem::path folder = scratch / "model";
};

TEST_CASE_FIXTURE(ModelFolder,
                  "a model chats on the device that is named, or that of CALRT_DEVICE") {
  const ScopedVariable chosen("CALRT_DEVICE", kSaysHi);
  for (const char* device : {kSaysHi, ""}) {
    Model model(folder, device);
    CHECK(model.chat({{"user", "Hello"}}).result().message.content == "Hi");
  }
}

TEST_CASE_FIXTURE(ModelFolder, "a model refuses a device that cannot run it") {
  CHECK_ERROR(Model(folder, "flake"), Usage, "flake");
  CHECK_ERROR(Model(folder, "reference"), DeviceRefused, "calrt-pack");
  CHECK_ERROR(Model(folder, std::shared_ptr<DeviceIo>()), InvalidArgument, "null");
}

TEST_CASE_FIXTURE(ModelFolder, "a model generates from tokens or text, and tokenizes") {
  Model model(folder, "fake");
  const std::vector<Token> prompt{'a', 'b', 'c'};
  const char* options = R"({"max_tokens": 20, "ignore_eos": true})";
  const auto expected = formula_tokens(prompt, 20, kModelVocabulary);
  CHECK(model.generate(prompt, options).result().tokens == expected);
  CHECK(model.generate("abc", options).result().tokens == expected);
  CHECK(model.tokenize("abc") == prompt);
  CHECK(model.detokenize(std::vector<Token>{'a', kImEnd}) == "a<|im_end|>");
  CHECK(model.detokenize(std::vector<Token>{'a', kImEnd}, true) == "a");
  CHECK_ERROR(model.detokenize(std::vector<Token>{300}), InvalidArgument, "300");
}

TEST_CASE_FIXTURE(ModelFolder, "a model names the option that it refuses") {
  Model model(folder, "fake");
  const std::vector<ChatMessage> chat{{"user", "Hello"}};
  CHECK_ERROR(model.chat(chat, R"({"temprature": 1})"), Unsupported, "temprature");
  CHECK_ERROR(model.chat(chat, R"({"top_p": 2})"), BadInput, "top_p");
  CHECK_ERROR(model.generate("a", R"({"tools": []})"), Unsupported, "tools");
  CHECK_ERROR(model.chat({}), InvalidArgument, "no messages");
}

TEST_CASE_FIXTURE(ModelFolder, "a model keeps to a constraint and to a choice of tool") {
  if (lacks_xgrammar()) return;
  Model model(folder, "fake");
  CHECK(model.generate("a", R"({"regex": "yes"})").result().text == "yes");
  CHECK(model.chat({{"user", "a"}}, R"({"json_schema": {"const": 7}})").result().message.content ==
        "7");
  CHECK_ERROR(model.generate("a", R"({"regex": "a", "grammar": "root ::= \"a\""})"), BadInput,
              "regex is given too");

  const char* forced = R"({"tool_choice": "required", "parallel_tool_calls": false, "tools": [
      {"type": "function", "function": {"name": "now", "strict": true, "parameters": {"type": "object"}}}]})";
  const auto call = [&] {
    return model.chat({{"user", "a"}}, forced).result().message.tool_calls.at(0);
  };
  CHECK(call().name == "now");
  CHECK(call().id != call().id);
}

TEST_CASE("a model's logits are those of each position, whatever is cached") {
  const auto by_history = [](std::span<const Token> history, std::span<float> logits) {
    logits[history.back()] = static_cast<float>(history.size());
  };
  for (const bool row_per_token : {false, true}) {
    const ModelFolder files(
        {.prefill_chunk = 4, .row_per_token = row_per_token, .rewindable = true});
    Model model(files.folder, std::make_shared<FakeDevice>(FakeOptions{.logits = by_history}));
    const std::vector<Token> tokens{9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    for (const std::uint32_t rows : {1U, 10U, 1U, 2U, 7U}) {
      std::vector<float> expected(std::size_t{rows} * kModelVocabulary);
      for (std::size_t row = 0; row < rows; ++row) {
        const std::size_t index = tokens.size() - rows + row;
        expected[row * kModelVocabulary + tokens[index]] = static_cast<float>(index + 1);
      }
      CHECK(model.logits(tokens, rows) == expected);
    }
    CHECK_ERROR(model.logits(tokens, 11), InvalidArgument, "1 to 10");
    CHECK_ERROR(model.logits({}), InvalidArgument, "no tokens");
  }
}

TEST_CASE_FIXTURE(ModelFolder, "a wait for logits can be given up") {
  Model model(folder, "fake:job_ms=250");
  CHECK_THROWS_AS(
      model.logits(std::vector<Token>(400, 1), 1, [] { throw std::range_error("enough"); }),
      std::range_error);
}

TEST_CASE_FIXTURE(ModelFolder, "threads that share a model share its jobs") {
  constexpr Token kThreads = 4;
  std::latch submitted(kThreads);
  // No token comes until every thread has asked.
  const auto count_up = [&](std::span<const Token> history, std::span<float> logits) {
    submitted.wait();
    logits[history.back() + 1] = 1;
  };
  const auto device = std::make_shared<FakeDevice>(FakeOptions{.logits = count_up});
  Model model(folder, device);
  std::vector<std::future<Token>> last_tokens;
  for (Token first = 0; first < kThreads; ++first) {
    last_tokens.push_back(std::async(std::launch::async, [&, first] {
      const Stream stream = model.generate(std::vector{first}, R"({"max_tokens": 50})");
      submitted.count_down();
      return stream.result().tokens.back();
    }));
  }
  for (Token first = 0; first < kThreads; ++first) CHECK(last_tokens[first].get() == first + 50);
  CHECK(device->job_count() < 70);
}

TEST_CASE_FIXTURE(ModelFolder, "a stream's callbacks tell of each piece and of the end") {
  Model model(folder, "fake");
  std::atomic<int> pieces = 0;
  std::promise<void> ended;
  const Stream stream = model.engine().submit_with(
      model.text_request("a", R"({"max_tokens": 5, "ignore_eos": true})"),
      {.on_piece = [&] { ++pieces; }, .on_end = [&] { ended.set_value(); }});
  ended.get_future().wait();
  CHECK(stream.wait_for_result({}));
  CHECK(pieces == 5);
  model.engine().stop();
}

}  // namespace
}  // namespace calrt::test
