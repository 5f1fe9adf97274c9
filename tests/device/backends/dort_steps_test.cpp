// Many tokens from one call of dort.
#include <cmath>

#include <fmt/format.h>

#include "backends/dort/step_dumps.h"
#include "calrt/device/recording.h"
#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "device/link/served.h"
#include "dort_board.h"
#include "harness/formula.h"

namespace calrt::test {
namespace {

const LanguagePackageSpec kOneGraph{.context_length = 512, .graphs = LanguageGraphs::DecodeOnly};

GenerationResult generate_on(const Calbin& package, std::shared_ptr<DeviceIo> device,
                             GenerationRequest request) {
  Executor executor(package, std::move(device));
  return Generator(executor).generate(std::move(request));
}

}  // namespace

TEST_CASE("only a single largest logit is dort's certain choice") {
  CHECK(single_largest(std::vector<float>{1, 1, 2}) == 2);
  CHECK(!single_largest(std::vector<float>{2, 1, 2}));
  CHECK(!single_largest(std::vector<float>{-0.0F, 0.0F}));
  CHECK(!single_largest(std::vector<float>{2, NAN, 1}));
}

TEST_CASE("one call of dort gives all greedy tokens, past the prefill chunk") {
  const LanguagePackageSpec specs[] = {
      kOneGraph,
      {.prefill_chunk = 4},
      {.prefill_chunk = 4, .prefill_logits = {.tiled = true}, .decode_logits = {.tiled = true}},
      {.prefill_chunk = 4, .decode_logits = {.type = DataType::F32}, .row_per_token = true},
      {.prefill_chunk = 4, .kv_rows = 2, .graphs = LanguageGraphs::Forward}};
  for (const LanguagePackageSpec& spec : specs) {
    const Board board;
    const Calbin package = build_language_package(board.package, spec);
    board.behave("none");
    Executor executor(package, board.open());
    Generator generator(executor);
    const std::vector<Token> prompt(executor.plan().prefill_chunk, 7);
    // The second finds its prompt in the cache, and wants more than the first call made.
    for (const std::uint32_t count : {9U, 24U}) {
      CHECK(generator.generate({.prompt = prompt, .max_new_tokens = count}).tokens ==
            formula_tokens(prompt, count, 1000));
    }
    CHECK(board.runs() == 2);
    CHECK_CONTAINS(join(board.last_run(), " "),
                   " -d " + executor.plan().decode.model + " --tokens");
    CHECK_CONTAINS(join(board.last_run(), " "), " -s 24 ");
  }
}

TEST_CASE("a dump that leaves dort's choice in doubt never gives a wrong token") {
  const std::vector<Token> prompt{7, 8};
  const std::vector<Token> right = formula_tokens(prompt, 8, 1000);
  const LogitsSpec padded{.padding = 8};
  for (const char* rival : {"tie", "nan", "padding"}) {
    for (std::size_t length = 2; length <= 9; ++length) {
      CAPTURE(rival);
      CAPTURE(length);
      const Board board;
      const Calbin package = build_language_package(
          board.package, {.prefill_chunk = 5, .prefill_logits = padded, .decode_logits = padded});
      board.behave(fmt::format("{} {}", rival, length));
      const GenerationResult result =
          generate_on(package, board.open(), {.prompt = prompt, .max_new_tokens = 8});
      // The token after `length` is still right. Going on takes a prefill of one more.
      const bool calls_again = length < 5;
      const auto count = static_cast<std::ptrdiff_t>(calls_again ? 8 : length - 1);
      CHECK(result.tokens == std::vector(right.begin(), right.begin() + count));
      CHECK(result.finish_reason == FinishReason::Length);
      CHECK(board.runs() == (calls_again ? 2 : 1));
    }
  }
}

TEST_CASE("an Engine ends a request at a tie or a missing dump, and serves the next") {
  const Board board;
  Engine engine(build_language_package(board.package, kOneGraph), {board.open()});
  for (const auto& [mode, count] : {std::pair("tie 4", 4U), {"dumps 3", 3U}, {"none", 9U}}) {
    board.behave(mode);
    CHECK(engine.submit({.prompt = {7}, .max_new_tokens = 9}).result().tokens ==
          formula_tokens({7}, count, 1000));
  }
  CHECK(board.runs() == 3);
}

TEST_CASE("an early end is no fault, and the device needs no recovery") {
  const Board board;
  Executor executor(build_language_package(board.package, kOneGraph), board.open());
  Generator generator(executor);
  for (const auto& [mode, count] : {std::pair("tie 4", 4U), {"none", 9U}}) {
    board.behave(mode);
    CHECK(generator.generate({.prompt = {7}, .max_new_tokens = 9}).tokens ==
          formula_tokens({7}, count, 1000));
    CHECK(executor.ready());
  }
}

TEST_CASE("dumps that would not fit the disk are refused before dort runs") {
  const Board board;
  const Calbin package = build_language_package(
      board.package,
      {.vocabulary = 1 << 20, .context_length = 1 << 24, .graphs = kOneGraph.graphs});
  board.behave("fail");
  // 32 TiB of logits.
  CHECK_ERROR(generate_on(package, board.open(), {.prompt = {7}, .max_new_tokens = (1 << 24) - 1}),
              DeviceRefused, "ask for fewer, or set TMPDIR");
  CHECK(board.runs() == 0);
}

TEST_CASE("with no limit dort is asked for 256 tokens, or for what the context holds") {
  for (const auto& [context, count] : {std::pair(512U, 256U), {20U, 19U}}) {
    const Board board;
    const Calbin package = build_language_package(
        board.package, {.vocabulary = 50, .context_length = context, .graphs = kOneGraph.graphs});
    CHECK(generate_on(package, board.open(), {.prompt = {7}}).tokens ==
          formula_tokens({7}, count, 50));
  }
}

TEST_CASE("what one call cannot give is refused with no device, or takes a call a token") {
  const Board board;
  const auto device = board.open();
  const ModelPlan plan = runnable_plan(build_language_package(board.package, kOneGraph));
  const auto check = [&](const GenerationRequest& request) {
    check_generation(plan, device->capabilities(), request, {}, {});
  };
  CHECK_ERROR(check({.prompt = {7, 8}}), ContextFull, "prompt of one", "prefill graph");
  CHECK_ERROR(check({.prompt = {7}, .sampling = {.temperature = 1}}), Unsupported, "temperature 0");
  CHECK_ERROR(check({.prompt = {7}, .sampling = {.presence_penalty = 1}}), Unsupported, "penalty");
  CHECK_NOTHROW(check({.prompt = {7}, .sampling = {.temperature = 1, .top_k = 1}}));
  CHECK_NOTHROW(check({.prompt = {7}, .sampling = {.temperature = 1}, .max_new_tokens = 1}));

  const Calbin package = build_language_package(board.package, {.prefill_chunk = 4});
  board.behave("none");
  CHECK(generate_on(package, device, {.prompt = {7}, .sampling = {.temperature = 0.01F}}).tokens ==
        formula_tokens({7}, 3, 1000));
  CHECK(board.runs() == 3);
}

TEST_CASE("with ahead=off each token is a call") {
  const Board board;
  const Calbin package = build_language_package(board.package, {.prefill_chunk = 4});
  board.behave("none");
  CHECK(generate_on(package, board.open(",ahead=off"), {.prompt = {7}}).tokens ==
        formula_tokens({7}, 3, 1000));
  CHECK(board.runs() == 3);
}

TEST_CASE("running ahead crosses a link, and replays") {
  const Board board;
  const Calbin package = build_language_package(board.package, kOneGraph);
  board.behave("tie 6");
  const SocketPlace place;
  const Served served(board.open(), place.path);
  const GenerationRequest request{.prompt = {7}, .max_new_tokens = 9};
  const auto file = board.scratch / "run.rec";
  CHECK(generate_on(package, std::make_shared<RecordingDevice>(open_device(place.uri()), file),
                    request)
            .tokens == formula_tokens({7}, 6, 1000));
  CHECK(generate_on(package, open_device("replay:path=" + uri_value(file)), request).tokens ==
        formula_tokens({7}, 6, 1000));
  CHECK(board.runs() == 1);
}

}  // namespace calrt::test
