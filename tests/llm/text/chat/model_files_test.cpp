#include <sstream>

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include "calrt/llm/generator.h"
#include "calrt/log.h"
#include "chat_model.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/paths.h"

namespace calrt::test {
namespace {

using Ids = std::vector<Token>;

std::string warnings_of_loading(const Calbin& package) {
  std::ostringstream log;
  set_logger(
      std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::ostream_sink_st>(log)));
  ModelText::load(package);
  set_logger(nullptr);
  return log.str();
}

/// The answer of a model that, left alone, says 2, 3 and 2 again, and so on, after 1.
Ids answer_with(const std::string& config, const LanguagePackageSpec& spec = {.vocabulary = 8}) {
  FakeModel fake(spec, {.follow = {1, 2, 3, 2}});
  fake.scratch.write("generation_config.json", config);
  GenerationRequest request = ModelText::load(fake.package).request_for_tokens({1});
  request.max_new_tokens = 12;
  // Whatever is ruled out, the next best token is 1.
  if (!spec.samples_on_device)
    request.sampling.logit_bias = {{0, -99}, {4, -99}, {5, -99}, {6, -99}, {7, -99}};
  return Generator(fake.executor).generate(request).tokens;
}

TEST_CASE("generation_config.json suppresses tokens: always, at first, and ends that come early") {
  CHECK(answer_with(R"({"eos_token_id": 3})") == Ids{2});
  CHECK(answer_with(R"({"eos_token_id": 3, "min_new_tokens": 1})") == Ids{2});
  CHECK(answer_with(R"({"eos_token_id": 3, "begin_suppress_tokens": [3]})") == Ids{2});
  CHECK(answer_with(R"({"suppress_tokens": [2, 3, 99999, -1]})") == Ids(12, 1));
  CHECK(answer_with(R"({"eos_token_id": 2})").empty());
  CHECK(answer_with(R"({"eos_token_id": 2, "begin_suppress_tokens": [2, 3]})") == Ids{1});
  CHECK(answer_with(R"({"eos_token_id": [2, 3], "min_new_tokens": 5})") == Ids(5, 1));
  CHECK_ERROR(answer_with(R"({"suppress_tokens": "2"})"), BadInput, "suppress_tokens");
}

TEST_CASE("such a default gets no request refused where the device samples") {
  const LanguagePackageSpec spec{.vocabulary = 8, .samples_on_device = true};
  const std::string config =
      R"({"eos_token_id": 3, "suppress_tokens": [2], "begin_suppress_tokens": [2], "min_new_tokens": 4})";
  CHECK(answer_with(config, spec) == Ids{2});
  const FakeModel fake(spec);
  fake.scratch.write("generation_config.json", config);
  CHECK_CONTAINS(warnings_of_loading(fake.package), "not applied");
}

TEST_CASE("a key that would change the result is named in a warning, and no other is") {
  const Scratch scratch;
  const auto warnings = [&](std::string_view config) {
    scratch.write("generation_config.json", config);
    return warnings_of_loading({.root = scratch.path()});
  };
  CHECK_CONTAINS(
      warnings(R"({"num_beams": 4, "typical_p": 0.5, "bad_words_ids": [[1]], "top_k": 3})"),
      ": num_beams, typical_p, bad_words_ids;");
  CHECK(warnings(R"({"num_beams": 1, "typical_p": 1.0, "bad_words_ids": [], "max_time": null,
                     "suppress_tokens": [1], "use_cache": true, "length_penalty": 2})") == "");
}

TEST_CASE("end ids and the vocabulary are found inside text_config") {
  const Scratch scratch;
  const Calbin package =
      build_language_package(scratch.path(), {.vocabulary = 300, .untyped_output = true});
  scratch.write("config.json", R"({"text_config": {"eos_token_id": 7, "vocab_size": 290}})");
  Calbin unstated = package;
  unstated.settings.vocabulary_size.reset();
  CHECK(ModelText::load(package).end_ids == Ids{7});
  CHECK(runnable_plan(unstated).vocabulary_size == 290);
  scratch.write("config.json",
                R"({"eos_token_id": 8, "vocab_size": 280, "text_config": {"eos_token_id": 7}})");
  CHECK(ModelText::load(package).end_ids == Ids{8});
  CHECK(runnable_plan(unstated).vocabulary_size == 280);
}

TEST_CASE("published models' files give their end ids and vocabulary, with no warning") {
  const auto models = source_path("../shared/models");
  if (!std::filesystem::exists(models)) return report_skip("../shared/models is absent");
  const Scratch scratch;
  Calbin package =
      build_language_package(scratch / "p", {.vocabulary = 262'144, .untyped_output = true});
  package.settings.vocabulary_size.reset();
  for (const auto& [name, vocabulary, end_ids] :
       {std::tuple{"qwen3.5", 248'320U, Ids{248'044}},
        {"gemma4", 262'144U, {1, 50, 106}},
        {"llama3.2", 128'256U, {128'001, 128'008, 128'009}},
        {"qwen3", 151'936U, {151'643, 151'645}}}) {
    package.root = scratch.copy(models / name, name);
    std::filesystem::remove(package.root / "tokenizer.json");
    CHECK(ModelText::load(package).end_ids == end_ids);
    CHECK(runnable_plan(package).vocabulary_size == vocabulary);
    CHECK(warnings_of_loading(package) == "");
  }
}

TEST_CASE("named templates take the place of the usual one") {
  const Scratch scratch;
  scratch.write("tokenizer_config.json", R"({"chat_template": "embedded"})");
  scratch.write("additional_chat_templates/tool_use.jinja", "tools");
  CHECK(ChatTemplate::load(scratch.path())->render({}).text == "embedded");
  CHECK(ChatTemplate::load(scratch.path())->render({}, {.tools = "[1]"}).text == "tools");
  scratch.write("chat_template.jinja", "file");
  scratch.write("additional_chat_templates/default.jinja", "named");
  CHECK(ChatTemplate::load(scratch.path())->render({}).text == "named");
}

}  // namespace
}  // namespace calrt::test
