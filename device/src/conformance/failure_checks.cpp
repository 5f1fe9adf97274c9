#include <array>

#include "calrt/error.h"
#include "conformance/check.h"
#include "conformance/language_model.h"

namespace calrt::conformance {
namespace {

void expect_failure(Session& session, JobId job, std::string_view what) {
  expect_error(ErrorCode::DeviceFailed, fmt::format("a wait for {}", what),
               [&] { session.wait(job); });
}

void check_failed_job(Session& session) {
  LanguageModel model(session);
  const Tokens prompt = model.prompt(1);
  const auto past = static_cast<std::uint32_t>(session.capabilities().keeps_kv ? prompt.size() : 0);
  const Tokens next = slice(model.text(past + 1, 1), past, past + 1);
  const Logits expected = model.alone(prompt);
  // A host may wait for each job in turn, or for the last only.
  for (const bool waits_for_each : {true, false}) {
    session.device().reset_row(0);
    session.options().fail_next_job();
    const JobId failing =
        model.submit(LanguageModel::kPrefill, Slot::Ping, {{.tokens = prompt}}).id;
    if (model.prefills_can_overlap()) {
      const JobId behind = model.submit(LanguageModel::kPrefill, Slot::Pong, {{0, past, next}}).id;
      if (waits_for_each) expect_failure(session, failing, "a job that failed");
      expect_failure(session, behind, "the job behind one that failed");
    } else {
      expect_failure(session, failing, "a job that failed");
    }
    for (const Slot slot : {Slot::Pong, Slot::Ping}) {
      session.device().reset_row(0);
      const LanguageJob job = model.run(LanguageModel::kPrefill, slot, {{.tokens = prompt}});
      model.expect_same(model.logits(job), expected, "a job after one that failed");
    }
  }
}

constexpr std::array kFailureChecks{
    Check{"failed-job", "a failed job fails those behind it, and reset_row() is all that it needs",
          check_failed_job},
};

}  // namespace

std::span<const Check> failure_checks() { return kFailureChecks; }

}  // namespace calrt::conformance
