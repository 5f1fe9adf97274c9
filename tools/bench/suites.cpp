#include "bench/suites.h"

#include <algorithm>

#include "common/console.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

struct Suite {
  std::string_view name;
  BenchResults (*run)(const SuiteInputs&);
  bool quick = false;  ///< Runs when none is named.
  bool needs_model = false;
  bool needs_chat_model = false;
  bool needs_schemas = false;
  bool needs_gguf_models = false;
};

constexpr std::string_view kEverySuite = "all";
constexpr Suite kSuites[] = {
    {.name = "sampler", .run = sampler_suite, .quick = true},
    {.name = "tiled", .run = tiled_suite},
    {.name = "step", .run = step_suite, .quick = true},
    {.name = "tracing", .run = tracing_suite},
    {.name = "reads", .run = reads_suite},
    {.name = "busy", .run = busy_suite},
    {.name = "drafts", .run = drafts_suite},
    {.name = "conversations", .run = conversations_suite, .needs_chat_model = true},
    {.name = "constraint",
     .run = constraint_suite,
     .needs_chat_model = true,
     .needs_schemas = true},
    {.name = "frames", .run = frames_suite},
    {.name = "deploy", .run = deploy_suite},
    {.name = "link", .run = link_suite},
    {.name = "llama", .run = llama_cpp_suite, .needs_gguf_models = true},
    {.name = "tokenizer", .run = tokenizer_suite, .needs_model = true},
    {.name = "reference", .run = reference_suite, .needs_model = true},
    {.name = "speculation", .run = speculation_suite, .needs_model = true},
    {.name = "scaling", .run = scaling_suite, .needs_model = true}};

std::string_view lacking_input(const Suite& suite, const SuiteInputs& inputs) {
  if (suite.needs_chat_model && inputs.chat_model.empty()) {
    return "Qwen3's tokenizer and template: give --chat-model DIR";
  }
  if (suite.needs_schemas && inputs.schemas.empty()) return "JSON schemas: give --schemas FILE";
  if (suite.needs_gguf_models && inputs.gguf_models.empty()) {
    return "GGUF files: give --gguf-models DIR";
  }
  return {};
}

std::vector<Suite> choose_suites(const std::vector<std::string>& names, const SuiteInputs& inputs) {
  for (const std::string& name : names) {
    if (name != kEverySuite && std::ranges::count(kSuites, name, &Suite::name) == 0) {
      fail(ErrorCode::Usage, "there is no suite {}; choose from {}", quote(name), suite_names());
    }
  }
  const auto named = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  std::vector<Suite> chosen;
  for (const Suite& suite : kSuites) {
    if (!(names.empty() ? suite.quick : named(suite.name) || named(kEverySuite))) continue;
    const std::string_view lacking = lacking_input(suite, inputs);
    if (lacking.empty()) {
      chosen.push_back(suite);
    } else if (named(suite.name)) {
      fail(ErrorCode::Usage, "the suite {} needs {}", suite.name, lacking);
    } else {
      print_aside(fmt::format("Left out: the suite {} needs {}\n", suite.name, lacking));
    }
  }
  return chosen;
}

}  // namespace

std::string suite_names() {
  std::string names;
  for (const Suite& suite : kSuites) names += fmt::format("{}, ", suite.name);
  return names.append(kEverySuite);
}

BenchResults run_suites(const std::vector<std::string>& names, const SuiteInputs& inputs) {
  const std::vector<Suite> suites = choose_suites(names, inputs);
  for (const Suite& suite : suites) {
    if (suite.needs_model && inputs.model.empty()) {
      fail(ErrorCode::Usage,
           "the suite {} needs a real model: give --packed-model DIR, or run "
           "tools/scripts/bench.sh {}",
           suite.name, suite.name);
    }
  }
  BenchResults results;
  for (const Suite& suite : suites) {
    print_aside(fmt::format("Measuring: {}\n", suite.name));
    for (BenchResult& result : suite.run(inputs)) results.push_back(std::move(result));
  }
  return results;
}

}  // namespace calrt::tools
