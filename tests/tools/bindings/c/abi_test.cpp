#include <algorithm>
#include <cstddef>
#include <cstring>
#include <set>

#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "text/text.h"
#include "tools/bindings/c/handles.h"

namespace calrt::test {
namespace {

std::string c_header() { return read_file(source_path("tools/bindings/c/include/calrt/calrt.h")); }

std::string examine_library(std::vector<std::string> command) {
  command.push_back(build_path("lib/libcalrt.so"));
  const Outcome outcome = run("/usr/bin/env", command);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return outcome.out;
}

/// A struct as a later header might have it.
template <typename Struct>
struct Newer {
  Struct known{sizeof(Newer)};
  std::uint64_t added = 0;
};

TEST_CASE("the library exports the header's functions and nothing else") {
  std::set<std::string> declared;
  const std::string header = c_header();
  for (const std::string_view line : split(header, '\n')) {
    if (!line.starts_with("CALRT_API ")) continue;
    const std::string_view head = line.substr(0, line.find('('));
    declared.emplace(head.substr(head.rfind(' ') + 1));
  }
  const std::string symbols = examine_library({"nm", "-D", "--defined-only", "--format=posix"});
  std::set<std::string> exported;
  for (const auto line : split(trim(symbols), '\n')) exported.emplace(split(line, ' ').front());

  REQUIRE(declared.contains("calrt_engine_open"));
  CHECK_MESSAGE(exported == declared, symbols);
  CHECK_CONTAINS(examine_library({"readelf", "-d"}), "[libcalrt.so.0]");
}

TEST_CASE("every error code has its constant") {
  const std::string header = to_lower(c_header());
  for (int value = 1; value < 1000; ++value) {
    const std::string name(to_string(static_cast<ErrorCode>(value)));
    if (name != "unknown") CHECK_CONTAINS(header, "calrt_" + name + " = " + std::to_string(value));
  }
}

// Programs already built rely on these. A new field must add to the size, not fill padding.
#define ENDS_WITH(Struct, field, size)      \
  static_assert(sizeof(Struct) == (size) && \
                offsetof(Struct, field) + sizeof(Struct::field) == (size))
#ifdef __LP64__
ENDS_WITH(calrt_package_options, weight_file_count, 48);
static_assert(sizeof(calrt_weight_file) == 16);
ENDS_WITH(calrt_tensor_info, byte_size, 48);
ENDS_WITH(calrt_graph_info, csr_count, 64);
ENDS_WITH(calrt_session_options, reserved, 32);
ENDS_WITH(calrt_job, csr_count, 48);
ENDS_WITH(calrt_timing, reserved, 40);
static_assert(sizeof(calrt_input) == 32 && sizeof(calrt_output) == 32 && sizeof(calrt_csr) == 16);
ENDS_WITH(calrt_model_info, prefill_chunk, 24);
ENDS_WITH(calrt_engine_options, no_warm_ahead, 56);
ENDS_WITH(calrt_executor_options, parameter_mode, 24);
ENDS_WITH(calrt_tool_call, arguments, 24);
ENDS_WITH(calrt_message, tool_call_count, 56);
ENDS_WITH(calrt_sampling, logit_bias_count, 64);
ENDS_WITH(calrt_request, grammar, 144);
ENDS_WITH(calrt_piece, reasoning_size, 120);
ENDS_WITH(calrt_result, reasoning_tokens, 152);
// The fields that ended a released struct stay where they were.
static_assert(offsetof(calrt_package_options, logits_type) == 12);
static_assert(offsetof(calrt_request, logprobs) == 108);
static_assert(offsetof(calrt_piece, logprob_count) == 40);
static_assert(offsetof(calrt_result, decode_time_ns) == 64);
#endif

TEST_CASE("a struct from an older header has the defaults for what it lacks") {
  const CModel model({.context_length = 8});
  const auto engine = model.engine();
  const Tokens prompt{5, 6};
  calrt_request request{.tokens = prompt.data(), .token_count = 2, .max_new_tokens = 1};
  CHECK(finish(submit(engine, request)).tokens.size() == 1);
  request.struct_size = offsetof(calrt_request, max_new_tokens);
  CHECK(finish(submit(engine, request)).tokens == formula_tokens(prompt, 6, kVocabulary));

  calrt_sampling sampling{.struct_size = offsetof(calrt_sampling, seed), .seed = 99};
  ok(calrt_engine_default_sampling(engine.get(), &sampling));
  CHECK(sampling.top_p == 1);
  CHECK(sampling.seed == 99);
  CHECK(sampling.struct_size == offsetof(calrt_sampling, seed));
}

TEST_CASE("a program from before replies had parts is given the sizes that it knows") {
  const CModel model;
  const auto engine = model.engine();
  const auto note_size = [](void* size, const calrt_piece* piece) {
    *static_cast<std::size_t*>(size) = piece->struct_size;
    return 0;
  };
  std::size_t piece_size = 0;
  const calrt_request request{
      .struct_size = offsetof(calrt_request, options), .text = "a", .max_new_tokens = 1};
  CHECK(finish(submit(engine, request), note_size, &piece_size).counts.struct_size ==
        offsetof(calrt_result, message));
  CHECK(piece_size == offsetof(calrt_piece, message));
}

TEST_CASE("a struct from a newer header serves until it sets a new field") {
  const CModel model;
  const auto engine = model.engine();
  Newer<calrt_sampling> sampling{.added = 7};
  ok(calrt_engine_default_sampling(engine.get(), &sampling.known));
  CHECK(sampling.added == 0);

  Newer<calrt_request> request;
  request.known.text = "ab";
  request.known.max_new_tokens = 2;
  request.known.sampling = &sampling.known;
  calrt_generation* started = nullptr;
  ok(calrt_engine_submit(engine.get(), &request.known, &started));
  CHECK(finish({started, calrt_generation_free}).tokens ==
        formula_tokens(bytes_of("ab"), 2, kVocabulary));

  sampling.added = 1;
  CHECK_FAILS(calrt_engine_submit(engine.get(), &request.known, &started), Unsupported,
              "sampling sets a field", "newer library");
  CHECK(started == nullptr);
  request.added = 1;
  CHECK_FAILS(calrt_engine_submit(engine.get(), &request.known, &started), Unsupported, "request");
}

TEST_CASE("a size that nobody set is refused") {
  const CModel model;
  for (const std::size_t size : {std::size_t{0}, std::size_t{4}, std::size_t{17}, SIZE_MAX - 7}) {
    const calrt_executor_options options{size, "fake"};
    calrt_executor* executor = nullptr;
    CHECK_FAILS(calrt_executor_open(model.package.get(), &options, &executor), InvalidArgument,
                "calrt_executor_open: options->struct_size", "sizeof");
  }
}

TEST_CASE("null arguments are refused by name") {
  const CModel model;
  const auto owned_engine = model.engine();
  const auto owned_executor = model.executor();
  const auto owned_generation = submit(owned_engine, {.text = "a", .max_new_tokens = 1});
  calrt_package* package = model.package.get();
  calrt_engine* engine = owned_engine.get();
  calrt_executor* executor = owned_executor.get();
  calrt_package* new_package = package;
  calrt_engine* new_engine = engine;
  calrt_executor* new_executor = executor;
  calrt_generation* generation = owned_generation.get();
  const calrt_result* result = nullptr;
  char* json = nullptr;
  calrt_sampling sampling{sizeof sampling};
  const calrt_request request{.struct_size = sizeof request, .text = "a"};
  const calrt_engine_options no_list{.struct_size = sizeof no_list, .device_count = 1};
  const calrt_token token = 1;
  const std::uint64_t sequence = 0;
  float logits[kVocabulary];

  const std::pair<calrt_error*, std::string> cases[]{
      {calrt_package_open(nullptr, nullptr, &new_package), "folder"},
      {calrt_package_open(".", nullptr, nullptr), "package"},
      {calrt_package_inspect(nullptr, &json), "package"},
      {calrt_package_inspect(package, nullptr), "json"},
      {calrt_engine_open(nullptr, nullptr, &new_engine), "package"},
      {calrt_engine_open(package, nullptr, nullptr), "engine"},
      {calrt_engine_open(package, &no_list, &new_engine), "options->devices"},
      {calrt_engine_status(nullptr, &json), "engine"},
      {calrt_engine_status(engine, nullptr), "json"},
      {calrt_engine_default_sampling(nullptr, &sampling), "engine"},
      {calrt_engine_default_sampling(engine, nullptr), "sampling"},
      {calrt_generation_wait(nullptr, nullptr, nullptr, &result), "generation"},
      {calrt_generation_poll(nullptr, nullptr, nullptr, &result), "generation"},
      {calrt_generation_poll(generation, nullptr, nullptr, nullptr), "result"},
      {calrt_generation_wait_for(nullptr, 1, nullptr, nullptr, &result), "generation"},
      {calrt_generation_wait_for(generation, 1, nullptr, nullptr, nullptr), "result"},
      {calrt_engine_submit(nullptr, &request, &generation), "engine"},
      {calrt_engine_submit(engine, nullptr, &generation), "request"},
      {calrt_engine_submit(engine, &request, nullptr), "generation"},
      {calrt_executor_open(nullptr, nullptr, &new_executor), "package"},
      {calrt_executor_open(package, nullptr, nullptr), "executor"},
      {calrt_executor_status(nullptr, &json), "executor"},
      {calrt_executor_status(executor, nullptr), "json"},
      {calrt_executor_forward(nullptr, 0, &token, 1, logits, kVocabulary), "executor"},
      {calrt_executor_forward(executor, 0, nullptr, 1, logits, kVocabulary), "tokens"},
      {calrt_executor_forward(executor, 0, &token, 1, nullptr, kVocabulary), "logits"},
      {calrt_executor_decode(nullptr, &sequence, &token, 1, logits, kVocabulary), "executor"},
      {calrt_executor_decode(executor, nullptr, &token, 1, logits, kVocabulary), "sequences"},
      {calrt_executor_decode(executor, &sequence, nullptr, 1, logits, kVocabulary), "tokens"},
      {calrt_executor_decode(executor, &sequence, &token, 1, nullptr, kVocabulary), "logits"},
      {calrt_executor_rewind(nullptr, 0, 0), "executor"},
      {calrt_executor_reset(nullptr, 0), "executor"},
      {calrt_executor_recover(nullptr), "executor"}};
  for (const auto& refusal : cases) {
    CHECK_FAILS(refusal.first, InvalidArgument, ": " + refusal.second + " must not be NULL");
  }
  CHECK((!new_package && !new_engine && !new_executor && !generation));
  CHECK_ERROR(model.engine({"fake", nullptr}), InvalidArgument, "URI must not be NULL");
}

TEST_CASE("functions that cannot fail take null") {
  calrt_string_free(nullptr);
  calrt_error_free(nullptr);
  calrt_package_free(nullptr);
  calrt_engine_free(nullptr);
  calrt_generation_cancel(nullptr);
  calrt_generation_free(nullptr);
  calrt_executor_free(nullptr);
  CHECK(calrt_engine_info(nullptr) == nullptr);
  CHECK(calrt_executor_info(nullptr) == nullptr);
  CHECK(calrt_error_code(nullptr) == CALRT_OK);
  CHECK(std::strcmp(calrt_error_name(nullptr), "ok") == 0);
  CHECK(std::strcmp(calrt_error_message(nullptr), "") == 0);
}

TEST_CASE("the log goes to a callback until it is taken away") {
  const CModel model;
  std::string log;
  const auto append = [](void* text, std::int32_t level, const char* message) {
    *static_cast<std::string*>(text) += std::to_string(level) + " " + message + "\n";
  };
  ok(calrt_set_log_callback(append, &log));
  model.executor();
  ok(calrt_set_log_callback(nullptr, nullptr));
  CHECK_CONTAINS(log, std::to_string(CALRT_LOG_INFO) + " deployed 4 KiB of weights\n");
  log.clear();
  model.executor();
  CHECK(log.empty());
}

}  // namespace
}  // namespace calrt::test
