// SmolLM2-135M-Instruct against greedy continuations by `transformers` in f32.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "device/link/served.h"
#include "json/json.h"
#include "packed_model.h"

namespace calrt::test {
namespace {

struct ExpectedStep {
  Token token = 0;
  double best_logit = 0;
  double margin = 0;  ///< Over the second-best logit.
};

struct Continuation {
  std::vector<Token> prompt;
  std::vector<ExpectedStep> steps;
};

std::vector<Continuation> expected_continuations() {
  const auto document = JsonDocument::load(reference_data("smollm2.json"), 1U << 20);
  std::vector<Continuation> continuations;
  for (const JsonField& entry : document.root().at("cases").elements()) {
    Continuation& continuation = continuations.emplace_back();
    for (const JsonField& id : entry.at("prompt").elements())
      continuation.prompt.push_back(id.as_uint32());
    const auto best = entry.at("best_logits").elements();
    const auto margins = entry.at("margins").elements();
    for (const JsonField& id : entry.at("tokens").elements()) {
      const std::size_t step = continuation.steps.size();
      continuation.steps.push_back(
          {id.as_uint32(), best.at(step).as_number(), margins.at(step).as_number()});
    }
  }
  return continuations;
}

/// Whether the expected token wins. It may lose only by the rounding of the logits' type.
bool check_step(const LogitsView& logits, const ExpectedStep& expected) {
  constexpr double kSummingError = 1e-3;
  const double bf16_step = std::ldexp(1.0, std::ilogb(expected.best_logit) - 7);
  const double rounding = logits.type() == DataType::Bf16 ? bf16_step : 0;
  CHECK(std::abs(logits.at(expected.token) - expected.best_logit) <= rounding / 2 + kSummingError);
  if (logits.argmax() == expected.token) return true;
  CHECK(expected.margin <= rounding + kSummingError);
  return false;
}

/// Runs all ten prompts side by side and returns how many match in full. After a near tie that goes
/// the other way, a sequence goes on with the expected token, so every step is checked.
std::size_t count_full_matches(const std::filesystem::path& source, tools::PackOptions options,
                               std::string_view device) {
  const std::vector<Continuation> expected = expected_continuations();
  REQUIRE(expected.size() == 10);
  options.batch = 10;
  const PackedModel model(source, options);
  Executor executor = model.open(device);

  std::vector<bool> matches;
  for (SequenceId id = 0; id < expected.size(); ++id) {
    CAPTURE(id);
    matches.push_back(
        check_step(executor.forward(id, expected[id].prompt), expected[id].steps.at(0)));
  }
  for (std::size_t step = 1; step < 64; ++step) {
    std::vector<DecodeToken> batch;
    for (SequenceId id = 0; id < expected.size(); ++id)
      batch.push_back({id, expected[id].steps[step - 1].token});
    const Step job = executor.begin_decode(batch);
    for (SequenceId id = 0; id < expected.size(); ++id) {
      INFO("prompt ", id, ", step ", step);
      if (!check_step(job.logits(id), expected[id].steps.at(step))) matches[id] = false;
    }
  }
  return std::ranges::count(matches, true);
}

TEST_CASE("SmolLM2: two opposite corners of the matrix, the second over a socket") {
#ifndef NDEBUG
  return report_skip("it takes over five minutes when instrumented; the release build runs it");
#endif
  const auto source = real_model();
  if (!source) return;
  CHECK(count_full_matches(*source, {.prefill_chunk = 128, .tiled = false},
                           "reference:threads=1") == 10);
  const SocketPlace place;
  const Served served(open_device("reference:threads=1"), place.path);
  count_full_matches(*source, {.prefill_chunk = 16, .chips = 2, .logits_type = DataType::Bf16},
                     place.uri("timeout=600"));
}

TEST_CASE("SmolLM2: the whole matrix" * doctest::skip() *
          doctest::description("takes minutes; run it with --no-skip")) {
  const auto source = real_model();
  if (!source) return;
  for (const DataType type : {DataType::F32, DataType::Bf16}) {
    for (const bool tiled : {false, true}) {
      for (const auto& [chunk, chips] : {std::pair{16U, 1U}, {16U, 2U}, {128U, 1U}, {128U, 2U}}) {
        const auto name = fmt::format("{} {}, chunk {}, chiplets {}", tiled ? "tiled" : "flat",
                                      to_string(type), chunk, chips);
        INFO(name);
        const std::size_t full = count_full_matches(
            *source, {.prefill_chunk = chunk, .chips = chips, .tiled = tiled, .logits_type = type},
            "reference");
        fmt::print("{}: {} of 10 prompts match in full\n", name, full);
      }
    }
  }
}

}  // namespace
}  // namespace calrt::test
