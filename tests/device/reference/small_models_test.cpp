#include <array>
#include <cmath>

#include <fmt/format.h>

#include "json/json.h"
#include "packed_model.h"

namespace calrt::test {
namespace {

struct ExpectedLogits {
  std::vector<Token> tokens;
  LogitRows rows;  ///< One after each token.
};

ExpectedLogits expected_logits(const std::string& model) {
  const auto document = JsonDocument::load(reference_data(model + ".logits.json"), 1U << 20);
  ExpectedLogits expected;
  for (const JsonField& token : document.root().at("tokens").elements()) {
    expected.tokens.push_back(token.as_uint32());
  }
  for (const JsonField& row : document.root().at("logits").elements()) {
    expected.rows.emplace_back();
    for (const JsonField& logit : row.elements()) {
      expected.rows.back().push_back(static_cast<float>(logit.as_number()));
    }
  }
  return expected;
}

LogitRows decode_each(Executor& executor, std::span<const Token> tokens, SequenceId sequence = 0) {
  LogitRows rows;
  for (const Token token : tokens) {
    const DecodeToken step{sequence, token};
    rows.push_back(executor.begin_decode({&step, 1}).logits().to_floats());
  }
  return rows;
}

/// Needs tiled logits.
LogitRows prefill_all(Executor& executor, std::span<const Token> tokens, SequenceId sequence = 0) {
  LogitRows rows;
  while (!tokens.empty()) {
    const auto count =
        std::min(executor.plan().prefill_chunk, static_cast<std::uint32_t>(tokens.size()));
    const Step step = executor.begin_prefill(sequence, tokens.first(count), count);
    for (std::size_t index = 0; index < count; ++index)
      rows.push_back(step.logits(index).to_floats());
    tokens = tokens.subspan(count);
  }
  return rows;
}

/// `relative` is the share of an expected value that rounding may add to the f32 tolerance.
void check_close(const LogitRows& actual, const LogitRows& expected, float relative = 0) {
  REQUIRE(actual.size() == expected.size());
  std::size_t wrong = 0;
  for (std::size_t row = 0; row < expected.size(); ++row) {
    REQUIRE(actual[row].size() == expected[row].size());
    for (std::size_t token = 0; token < expected[row].size(); ++token) {
      const float wanted = expected[row][token];
      if (!(std::abs(actual[row][token] - wanted) <= 1e-4F + relative * std::abs(wanted))) ++wrong;
    }
  }
  CHECK(wrong == 0);
}

std::vector<Token> varied_tokens(std::size_t count, Token seed) {
  std::vector<Token> tokens;
  for (Token index = 0; index < count; ++index)
    tokens.push_back((index * index + seed * (index + 1)) % 53);
  return tokens;
}

struct SmallModel {
  std::string source;
  std::string logits;
};

const std::vector<SmallModel> kSmallModels = {{"llama", "llama"},
                                              {"qwen2", "qwen2"},
                                              {"qwen3", "qwen3"},
                                              {"llama-bf16.gguf", "llama"},
                                              {"llama-q8_0.gguf", "llama-q8_0"},
                                              {"qwen2-f32.gguf", "qwen2"},
                                              {"qwen3-f16.gguf", "qwen3"}};

/// Each is a folder in families/, made by make_families.py.
constexpr std::array kFamilyModels = {
    "llama3",      "mistral",     "qwen2-yarn",        "qwen3-moe", "qwen3-moe-fused",
    "granite",     "granite-moe", "granite-moe-fused", "gemma2",    "gemma3",
    "gemma3-text", "gemma4",      "gemma4-moe"};

std::string family_model(const char* name) { return fmt::format("families/{}", name); }

void check_prefill_and_decode(Executor executor, const std::string& logits) {
  const ExpectedLogits expected = expected_logits(logits);
  check_close(prefill_all(executor, expected.tokens, 0), expected.rows);
  check_close(decode_each(executor, expected.tokens, 1), expected.rows);
}

TEST_CASE("each family gives the logits of transformers, beyond its window and original context") {
  for (const char* name : kFamilyModels) {
    const std::string model = family_model(name);
    CAPTURE(model);
    check_prefill_and_decode(PackedModel(reference_data(model)).open(), model);
  }
}

TEST_CASE("llama.cpp's file of each architecture gives the logits of transformers") {
  for (const char* name :
       {"llama3", "qwen2-yarn", "qwen3-moe", "qwen3-moe-betas", "granite", "granite-moe", "gemma2",
        "gemma3", "gemma4", "gemma4-moe", "llama3-Q4_K_M", "qwen3-moe-Q5_K_M"}) {
    const std::string model = fmt::format("gguf-families/{}", name);
    CAPTURE(model);
    check_prefill_and_decode(PackedModel(reference_data(model + ".gguf")).open(), model);
  }
}

TEST_CASE("each family gives identical results whatever the chunk, batch, chiplets and threads") {
  constexpr std::size_t kLength = 75;
  for (const char* name : kFamilyModels) {
    const std::string model = family_model(name);
    CAPTURE(model);
    const std::array tokens = {varied_tokens(kLength, 5), varied_tokens(kLength, 8)};
    Executor plainest = PackedModel(reference_data(model)).open();
    const std::array expected = {decode_each(plainest, tokens[0], 0),
                                 decode_each(plainest, tokens[1], 1)};
    for (const auto& [chunk, chips, threads] : {std::array{7U, 2U, 2U}, {70U, 3U, 3U}}) {
      Executor executor =
          PackedModel(reference_data(model), {.prefill_chunk = chunk, .chips = chips})
              .open(fmt::format("reference:threads={}", threads));
      CHECK(prefill_all(executor, tokens[0], 0) == expected[0]);

      // The two rows differ in length, and one comes back from beyond its window.
      constexpr std::uint32_t kAhead = 9;
      executor.rewind(0, kAhead);
      for (std::size_t step = 0; step < 12; ++step) {
        const Step job = executor.begin_decode(
            std::array{DecodeToken{0, tokens[0][kAhead + step]}, DecodeToken{1, tokens[1][step]}});
        CHECK(job.logits(0).to_floats() == expected[0][kAhead + step]);
        CHECK(job.logits(1).to_floats() == expected[1][step]);
      }
    }
  }
}

TEST_CASE("small models give the logits of transformers, in prefill and in decode") {
  for (const SmallModel& model : kSmallModels) {
    CAPTURE(model.source);
    check_prefill_and_decode(PackedModel(reference_data(model.source)).open(), model.logits);
  }
}

TEST_CASE("every layout and type of logits holds the same values") {
  const ExpectedLogits expected = expected_logits("qwen3");
  for (const bool tiled : {false, true}) {
    for (const DataType type : {DataType::F32, DataType::Bf16}) {
      CAPTURE(tiled);
      CAPTURE(to_string(type));
      const PackedModel model(
          reference_data("qwen3"),
          {.prefill_chunk = 8, .chips = 3, .tiled = tiled, .logits_type = type});
      Executor executor = model.open();
      const float rounding = type == DataType::Bf16 ? 1.0F / 256 : 0;
      check_close({executor.forward(0, expected.tokens).to_floats()}, {expected.rows.back()},
                  rounding);
      check_close(decode_each(executor, expected.tokens, 1), expected.rows, rounding);
    }
  }
}

TEST_CASE("results are identical whatever the chunk, chiplets and threads") {
  const std::vector<Token> tokens = varied_tokens(150, 5);
  for (const char* source : {"llama", "qwen2", "qwen3", "llama-q8_0.gguf"}) {
    Executor plainest = PackedModel(reference_data(source), {.batch = 1}).open();
    const LogitRows expected = decode_each(plainest, tokens);
    for (const auto& [chunk, chips, threads] :
         {std::array{1U, 1U, 2U}, {5U, 2U, 1U}, {16U, 1U, 3U}, {140U, 4U, 7U}}) {
      const auto name =
          fmt::format("{}, chunk {}, {} chips, {} threads", source, chunk, chips, threads);
      INFO(name);
      Executor executor =
          PackedModel(reference_data(source), {.prefill_chunk = chunk, .chips = chips})
              .open(fmt::format("reference:threads={}", threads));
      CHECK(prefill_all(executor, tokens) == expected);
    }
  }
}

TEST_CASE("results are identical whatever else is in the batch") {
  constexpr SequenceId kSequences = 19;  // Two row blocks of tiles.
  constexpr std::size_t kLength = 24;
  for (const bool tiled : {false, true}) {
    const PackedModel model(reference_data("qwen3"), {.batch = kSequences, .tiled = tiled});
    Executor together = model.open("reference:threads=2");
    std::vector<LogitRows> rows(kSequences);
    // Sequence n joins at step n, so that lengths differ and rows fall idle.
    for (std::size_t step = 0; step < kSequences + kLength - 1; ++step) {
      std::vector<DecodeToken> batch;
      for (Token id = 0; id < kSequences; ++id) {
        if (step >= id && step - id < kLength)
          batch.push_back({id, varied_tokens(kLength, id)[step - id]});
      }
      const Step job = together.begin_decode(batch);
      for (std::size_t index = 0; index < batch.size(); ++index) {
        rows[batch[index].sequence].push_back(job.logits(index).to_floats());
      }
    }
    Executor alone = model.open();
    for (Token id = 0; id < kSequences; ++id) {
      CHECK(rows[id] == decode_each(alone, varied_tokens(kLength, id)));
      alone.reset_sequence(0);
    }
  }
}

TEST_CASE("a rewind forgets the tokens after it") {
  const ExpectedLogits expected = expected_logits("llama");
  const std::span<const Token> tokens = expected.tokens;
  Executor executor = PackedModel(reference_data("llama")).open();
  executor.forward(0, tokens.first(6));
  executor.forward(0, varied_tokens(30, 1));
  executor.rewind(0, 6);
  check_close(prefill_all(executor, tokens.subspan(6)),
              {expected.rows.begin() + 6, expected.rows.end()});
}

TEST_CASE("positions are used as the host gives them") {
  const ExpectedLogits expected = expected_logits("qwen2");
  Executor executor = PackedModel(reference_data("qwen2")).open();
  const auto last_logits = [&](SequenceId sequence, std::uint32_t first, std::uint32_t step) {
    std::vector<std::uint32_t> positions;
    for (std::uint32_t index = 0; index < expected.tokens.size(); ++index)
      positions.push_back(first + index * step);
    return executor
        .forward({.sequence = sequence, .tokens = expected.tokens, .positions = positions})
        .to_floats();
  };
  // RoPE sees only distances: a shift changes nothing, and a stretch does.
  check_close({last_logits(0, 9, 1)}, {expected.rows.back()});
  CHECK(std::abs(last_logits(1, 0, 2)[0] - expected.rows.back()[0]) > 1e-2F);
}

TEST_CASE("a package of image format 1 still runs") {
  const ExpectedLogits expected = expected_logits("qwen3");
  Executor executor(load_calbin(reference_data("packed-format-1")), open_device("reference"));
  check_close(prefill_all(executor, expected.tokens, 0), expected.rows);
  check_close(decode_each(executor, expected.tokens, 1), expected.rows);
}

TEST_CASE("packages of image format 2 still run") {
  for (const char* name : {"gemma4", "gemma4-moe"}) {
    const auto package = load_calbin(reference_data(fmt::format("packed-format-2-{}", name)));
    check_prefill_and_decode({package, open_device("reference")}, family_model(name));
  }
}

}  // namespace
}  // namespace calrt::test
