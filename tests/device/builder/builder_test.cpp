#include <algorithm>
#include <random>

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "calrt/llm/executor.h"
#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/placeholders.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

LanguagePackageSpec random_spec(std::mt19937& random) {
  const auto up_to = [&](std::uint32_t max) {
    return static_cast<std::uint32_t>(random() % max) + 1;
  };
  const auto flip = [&] { return up_to(2) == 1; };
  const auto some_logits = [&] {
    return LogitsSpec{flip(), flip() ? DataType::Bf16 : DataType::F32, flip() ? 0 : up_to(40)};
  };
  LanguagePackageSpec spec{.vocabulary = flip() ? 64 : up_to(300),
                           .context_length = 50 + up_to(50),
                           .prefill_chunk = 4 + up_to(30),
                           .kv_rows = up_to(flip() ? 2 : 20),
                           .chips = up_to(2),
                           .graphs = static_cast<LanguageGraphs>(up_to(3) - 1),
                           .prefill_logits = some_logits(),
                           .decode_logits = some_logits(),
                           .row_per_token = flip(),
                           .token_type = flip() ? DataType::TokenId : DataType::I64,
                           .shared_slots = flip(),
                           .untyped_output = up_to(4) == 1,
                           .samples_on_device = up_to(6) == 1,
                           .rewindable = flip(),
                           .weight_bytes = flip() ? 0 : up_to(5000)};
  if (spec.untyped_output) {
    spec.prefill_logits.tiled = false;
    spec.decode_logits = spec.prefill_logits;
  }
  if (spec.graphs == LanguageGraphs::Forward) {
    spec.prefill_chunk = std::max(spec.prefill_chunk, spec.kv_rows);
  }
  return spec;
}

void check_layout(const LogitsLayout& layout, const LogitsSpec& spec, bool untyped) {
  CHECK(layout.tiled == spec.tiled);
  CHECK(layout.type == spec.type);
  if (untyped) return;
  CHECK(layout.width >= layout.vocabulary + spec.padding);
  CHECK(layout.width < layout.vocabulary + spec.padding + (spec.tiled ? 16 : 1));
}

void check_plan(const ModelPlan& plan, const LanguagePackageSpec& spec) {
  const bool decode_only = spec.graphs == LanguageGraphs::DecodeOnly;
  const bool forward = spec.graphs == LanguageGraphs::Forward;
  CHECK(plan.vocabulary_size == spec.vocabulary);
  CHECK(plan.maximum_sequence_length == spec.context_length);
  CHECK(plan.prefill_chunk == (decode_only ? 1 : spec.prefill_chunk));
  CHECK(plan.kv_rows == spec.kv_rows);
  CHECK(plan.is_decode_only() == decode_only);
  CHECK((plan.decode.contract.phase == GraphPhase::Both) == forward);
  CHECK(plan.jobs_can_overlap == !spec.shared_slots);
  CHECK(plan.decode.contract.rewindable == spec.rewindable);
  CHECK(plan.decode.contract.sampling.has_value() == spec.samples_on_device);
  if (spec.samples_on_device) return;
  check_layout(plan.decode.contract.logits, forward ? spec.prefill_logits : spec.decode_logits,
               spec.untyped_output);
  if (decode_only) return;
  const LogitsLayout& prefill = plan.prefill.contract.logits;
  check_layout(prefill, spec.prefill_logits, spec.untyped_output);
  CHECK(prefill.row_per_token == (spec.row_per_token || spec.prefill_logits.tiled));
}

TEST_CASE("every language package is sound, and plans as it was asked for") {
  const Scratch scratch;
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    CAPTURE(round);
    const LanguagePackageSpec spec = random_spec(random);
    // Into one folder, so that anything left over from the last package would show.
    const Calbin package = build_language_package(scratch.path(), spec);
    CHECK(package.chips().count() == spec.chips);
    CHECK(package.weights.size() == (spec.weight_bytes > 0 ? spec.chips : 0));
    for (const Finding& finding : check_calbin(package)) {
      CAPTURE(to_string(finding));
      CHECK((spec.shared_slots && finding.severity == Severity::Warning));
    }
    const PlanResult result = plan_model(package);
    for (const Finding& finding : result.findings) FAIL_CHECK(to_string(finding));
    check_plan(result.plan.value(), spec);
  }
}

// The examples of docs/testing.md.
TEST_CASE("a prompt runs on the fake device") {
  const Scratch scratch;
  const Calbin package =
      build_language_package(scratch.path(), {.vocabulary = 1000, .prefill_chunk = 2});
  const auto device = std::make_shared<FakeDevice>(FakeOptions{.follow = {9, 42}});
  Executor executor(package, device);

  const std::vector<Token> prompt{7, 8, 9};
  CHECK(executor.forward(0, prompt).argmax() == 42);
  CHECK(device->job_count() == 2);
}

TEST_CASE("a test's own function runs as a built graph") {
  const Scratch scratch;
  const TensorSpec in{"in", {3}, DataType::U8};
  const TensorSpec out{"out", {3}, DataType::U8};
  const Calbin package = build_package(scratch.path(), {.graphs = {{"flip", {in}, {out}}}});
  FakeOptions options;
  options.graphs["flip"] = [](const FakeJob& job) {
    std::ranges::reverse_copy(job.inputs[0], job.outputs[0].begin());
  };
  Runtime runtime(package, std::make_shared<FakeDevice>(options));

  std::string text = "abc";
  const auto bytes = std::as_writable_bytes(std::span(text));
  runtime.submit("flip", {{"in", bytes}}).read("out", 0, bytes);
  CHECK(text == "cba");
}

TEST_CASE("large weights take no time to build, and get their reservation") {
  const Scratch scratch;
  const Calbin package = build_language_package(scratch.path(), {.weight_bytes = 16ULL << 30});
  CHECK(std::filesystem::file_size(scratch / "param_blk0.bin") == 16ULL << 30);
  CHECK(check_calbin(package).empty());
}

TEST_CASE("a spec that no package can meet is refused, with nothing written") {
  const Scratch scratch;
  const auto language = [&](const LanguagePackageSpec& spec, std::string_view message) {
    CHECK_ERROR(build_language_package(scratch / "new", spec), InvalidArgument, message);
  };
  language({.vocabulary = 0}, "vocabulary is 0");
  language({.context_length = 0}, "context_length is 0");
  language({.prefill_chunk = 0}, "prefill_chunk is 0");
  language({.kv_rows = 5000}, "kv_rows is 5000");
  language({.chips = 97}, "chips is 97");
  language({.prefill_logits = {.type = DataType::F16}}, "bf16 or f32");
  language({.decode_logits = {.padding = UINT32_MAX}}, "wide");
  language({.token_type = DataType::I16}, "token_type");
  language({.prefill_logits = {.tiled = true}, .untyped_output = true}, "cannot be tiled");
  language({.decode_logits = {.type = DataType::F32}, .untyped_output = true}, "one type");
  language({.weight_bytes = UINT64_MAX}, "would need over");

  const auto graphs = [&](std::vector<GraphSpec> specs, std::string_view message) {
    CHECK_ERROR(build_package(scratch / "new", {std::move(specs)}), InvalidArgument, message);
  };
  graphs({}, "needs a graph");
  graphs({{"a"}, {"a"}}, "is taken");
  graphs({{".."}}, "is taken");
  graphs({{"a/b"}}, "folder's name");
  graphs({{"a", {{"two words", {1}}}}}, "one word");
  graphs({{"a", {{"x", {1}}}, {{"x", {1}}}}}, "is taken");
  graphs({{"a", {{"x", {2, 0}}}}}, "no 0");
  graphs({{"a", {{"x", {1ULL << 40, 1ULL << 40}}}}}, "would need over");
  CHECK(std::filesystem::is_empty(scratch.path()));
}

TEST_CASE("building keeps other files, and never replaces a package that is not synthetic") {
  const Scratch scratch;
  scratch.write("tokenizer.json", "{}");
  build_language_package(scratch.path());
  scratch.write("decode/notes.txt", "mine");
  CHECK(build_package(scratch.path(), {{{"other"}}}).submodels.size() == 1);
  CHECK(read_file(scratch / "tokenizer.json") == "{}");
  CHECK(read_file(scratch / "decode/notes.txt") == "mine");

  std::string manifest = read_file(scratch / kModelManifest);
  scratch.write(kModelManifest, manifest.replace(manifest.find("calrt-synthetic"), 15, "v0.1"));
  scratch.write("param_blk0.bin", "precious");
  CHECK_ERROR(build_language_package(scratch.path()), InvalidArgument, "not synthetic");
  CHECK(read_file(scratch / "param_blk0.bin") == "precious");
}

TEST_CASE("the real tiny package, given placeholders, runs on the fake device") {
  const auto tiny = real_package("tiny");
  if (!tiny) return;
  const Scratch scratch;
  const Calbin package = load_calbin(scratch.copy(*tiny, "tiny"));
  add_placeholder_payloads(package);
  Executor executor(package, std::make_shared<FakeDevice>(), {{.vocabulary_size = 512}});
  const std::vector<Token> prompt{7, 8, 9};
  CHECK(executor.forward(0, prompt).argmax() == formula_best(prompt, 512));
}

}  // namespace
}  // namespace calrt::test
