#include <algorithm>

#include "bench/conversation_play.h"
#include "bench/suites.h"
#include "bench/workloads.h"
#include "files/temporary_folder.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

using Waits = std::vector<FollowUpWait>;

struct ConversationPackage {
  std::string name;
  std::string title;
  Calbin package;
  std::uint32_t rows = 1;
};

std::vector<ConversationPackage> build_conversation_packages(const std::filesystem::path& folder) {
  std::vector<ConversationPackage> packages;
  for (const bool is_vendor : {true, false}) {
    for (const bool rewindable : {false, true}) {
      LanguagePackageSpec spec = is_vendor ? vendor_shaped_spec() : qwen_shaped_spec();
      spec.kv_rows = is_vendor ? 1 : 4;
      spec.rewindable = rewindable;
      const std::string name =
          fmt::format("{}{}", is_vendor ? "vendor" : "rows", rewindable ? "_rewind" : "");
      packages.push_back({name,
                          fmt::format("{}{}", is_vendor ? "vendor-shaped" : "four KV rows",
                                      rewindable ? ", rewind" : ""),
                          build_language_package(folder / name, spec), spec.kv_rows});
    }
  }
  return packages;
}

double mean_of(const Waits& waits, double FollowUpWait::*field) {
  double sum = 0;
  for (const FollowUpWait& wait : waits) sum += wait.*field;
  return sum / static_cast<double>(waits.size());
}

BenchResults measure_waits(const ConversationScript& script, const ModelText& model,
                           const Calbin& package, bool has_row_for_each) {
  const Waits cold = play_conversations(script, model, package, {.warm_ahead = false});
  const Waits warm = play_conversations(script, model, package, {});
  const Waits hurried = play_conversations(script, model, package, {.pauses = false});

  // A target holds for every follow-up, so its row shows the worst.
  const FollowUpWait worst_warm = std::ranges::max(
      warm, {}, [](const FollowUpWait& wait) { return wait.tokens / wait.new_tokens; });
  const auto allowance = [&](std::size_t turn) {
    return cold[turn].milliseconds + kModelledPrefillMs;
  };
  std::size_t worst_hurried = 0;
  for (std::size_t turn = 0; turn < hurried.size(); ++turn) {
    if (hurried[turn].milliseconds / allowance(turn) >
        hurried[worst_hurried].milliseconds / allowance(worst_hurried)) {
      worst_hurried = turn;
    }
  }
  return {{.name = "tokens",
           .title = "mean wait",
           .value = mean_of(warm, &FollowUpWait::tokens),
           .unit = "tokens",
           .baseline = "warming off",
           .baseline_value = mean_of(cold, &FollowUpWait::tokens)},
          {.name = "first_token",
           .title = "mean time to first token (modelled)",
           .value = mean_of(warm, &FollowUpWait::milliseconds),
           .unit = "ms",
           .baseline = "warming off",
           .baseline_value = mean_of(cold, &FollowUpWait::milliseconds),
           .as_speedup = true},
          {.name = "worst_tokens",
           .title = "worst wait",
           .value = worst_warm.tokens,
           .unit = "tokens",
           .baseline = "its new message",
           .baseline_value = worst_warm.new_tokens,
           .target = has_row_for_each ? Target{.at_most = 1.1} : Target{}},
          {.name = "no_pause",
           .title = "worst time with no pause (modelled)",
           .value = hurried[worst_hurried].milliseconds,
           .unit = "ms",
           .baseline = "warming off and a job",
           .baseline_value = allowance(worst_hurried),
           .target = {.at_most = 1}}};
}

}  // namespace

BenchResults conversations_suite(const SuiteInputs& inputs) {
  const TemporaryFolder folder("calrt-bench");
  const auto packages = build_conversation_packages(folder.path());
  const ModelText model = ModelText::load(packages[0].package, inputs.chat_model);
  if (!model.tokenizer->find("<|im_end|>") || !model.tokenizer->find("<think>")) {
    fail(ErrorCode::BadInput, "{}: the conversations are written for Qwen3; give its files",
         inputs.chat_model.string());
  }
  BenchResults results;
  for (const bool uses_tools : {false, true}) {
    for (const std::uint32_t users : {1, 3}) {
      const auto script = write_conversations(model, packages.back().package, users, uses_tools);
      for (const ConversationPackage& entry : packages) {
        for (BenchResult& result :
             measure_waits(script, model, entry.package, users <= entry.rows)) {
          result.name = fmt::format("{}_{}_{}/{}", uses_tools ? "tools" : "chat", users, entry.name,
                                    result.name);
          result.title = fmt::format("{}, {}, {}: {}", uses_tools ? "tool loop" : "chat",
                                     count_of(users, "user"), entry.title, result.title);
          results.push_back(std::move(result));
        }
      }
    }
  }
  return results;
}

}  // namespace calrt::tools
