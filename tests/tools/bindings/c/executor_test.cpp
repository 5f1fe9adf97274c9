#include <algorithm>

#include "harness/formula.h"
#include "tools/bindings/c/handles.h"

namespace calrt::test {
namespace {

calrt_token best_of(std::span<const float> row) {
  const auto best = std::ranges::max_element(row);
  CHECK(*best == 8);
  return static_cast<calrt_token>(best - row.begin());
}

calrt_token forward_in_c(const Owned<calrt_executor>& executor, std::uint64_t sequence,
                         const Tokens& tokens) {
  std::vector<float> logits(kVocabulary);
  ok(calrt_executor_forward(executor.get(), sequence, tokens.data(), tokens.size(), logits.data(),
                            logits.size()));
  return best_of(logits);
}

bool is_ready(const Owned<calrt_executor>& executor) {
  char* json = nullptr;
  ok(calrt_executor_status(executor.get(), &json));
  const JsonDocument status = take_json(json);
  return status.root().at("ready").as_bool();
}

TEST_CASE("forward gives the logits after a prompt of several chunks, and after each token") {
  const CModel model(
      {.context_length = 64, .prefill_chunk = 4, .kv_rows = 2, .prefill_logits = {.tiled = true}});
  const auto executor = model.executor();
  const calrt_model_info& info = *calrt_executor_info(executor.get());
  CHECK(Tokens{info.vocabulary_size, info.context_length, info.kv_rows, info.prefill_chunk} ==
        Tokens{kVocabulary, 64, 2, 4});

  const Tokens prompt = bytes_of("ten tokens");
  Tokens tokens{forward_in_c(executor, 9, prompt)};
  while (tokens.size() < 5) tokens.push_back(forward_in_c(executor, 9, {tokens.back()}));
  CHECK(tokens == formula_tokens(prompt, 5, kVocabulary));
}

TEST_CASE("decode gives a row for each sequence, in the caller's order") {
  const CModel model({.kv_rows = 2});
  const auto executor = model.executor();
  forward_in_c(executor, 1, {10, 11});
  forward_in_c(executor, 2, {20});
  const std::uint64_t sequences[]{2, 1};
  const calrt_token tokens[]{21, 12};
  std::vector<float> logits(2 * kVocabulary);

  CHECK_FAILS(
      calrt_executor_decode(executor.get(), sequences, tokens, 2, logits.data(), logits.size() - 1),
      InvalidArgument, "2 rows of 300 floats");
  ok(calrt_executor_decode(executor.get(), sequences, tokens, 2, logits.data(), logits.size()));
  CHECK(best_of(std::span(logits).first(kVocabulary)) == formula_best({20, 21}, kVocabulary));
  CHECK(best_of(std::span(logits).last(kVocabulary)) == formula_best({10, 11, 12}, kVocabulary));
}

TEST_CASE("a rejected forward changes nothing, and rewind and reset forget") {
  const CModel model({.context_length = 8, .rewindable = true});
  const auto executor = model.executor();
  forward_in_c(executor, 0, {1, 2, 3});
  const calrt_token token = 4;
  float one = 0;
  CHECK_FAILS(calrt_executor_forward(executor.get(), 0, &token, 1, &one, 1), InvalidArgument,
              "logit_count is 1");
  CHECK_ERROR(forward_in_c(executor, 0, {}), InvalidArgument, "no tokens");
  CHECK_ERROR(forward_in_c(executor, 0, {kVocabulary}), InvalidArgument, "vocabulary");
  CHECK_ERROR(forward_in_c(executor, 0, Tokens(6)), ContextFull, "context of 8");
  CHECK_ERROR(forward_in_c(executor, 1, {1}), NoFreeRow, "row");
  CHECK(forward_in_c(executor, 0, {4}) == formula_best({1, 2, 3, 4}, kVocabulary));

  ok(calrt_executor_rewind(executor.get(), 0, 2));
  CHECK(forward_in_c(executor, 0, {7}) == formula_best({1, 2, 7}, kVocabulary));
  ok(calrt_executor_reset(executor.get(), 0));
  CHECK(forward_in_c(executor, 1, {5}) == formula_best({5}, kVocabulary));
}

TEST_CASE("after a hang, recover and reset bring an executor back") {
  const CModel model;
  const auto executor = model.executor("fake:fault=hang@2", 5);
  forward_in_c(executor, 0, {1, 2});
  CHECK_ERROR(forward_in_c(executor, 0, {3}), DeviceTimeout, "job 2");
  CHECK(!is_ready(executor));

  ok(calrt_executor_recover(executor.get()));
  CHECK(is_ready(executor));
  CHECK_ERROR(forward_in_c(executor, 0, {3}), SequenceLost, "reset");
  ok(calrt_executor_reset(executor.get(), 0));
  CHECK(forward_in_c(executor, 0, {1, 2, 3}) == formula_best({1, 2, 3}, kVocabulary));
}

TEST_CASE("a job may take no longer than the options say") {
  CHECK_ERROR(forward_in_c(CModel().executor("fake:job_ms=2000", 5), 0, {1}), DeviceTimeout,
              "job 1");
}

TEST_CASE("a package that samples on the device has no logits to give") {
  const CModel model({.samples_on_device = true});
  CHECK_ERROR(forward_in_c(model.executor(), 0, {1}), Unsupported, "use an engine");
}

}  // namespace
}  // namespace calrt::test
