#include <array>

#include "calrt/error.h"
#include "conformance/check.h"
#include "conformance/session.h"

namespace calrt {
namespace {

using conformance::Check;
using conformance::Session;

void check_deploy(Session& session) {
  conformance::expect(!session.capabilities().name.empty(),
                      "the device's capabilities have no name");
  session.deploy();
}

CheckResult run_check(const Check& check, Session& session) {
  CheckResult result{std::string(check.name), CheckStatus::Passed, std::string(check.claim)};
  try {
    session.prepare();
    check.run(session);
    if (session.capabilities().deploys_each_job && !check.is_of_graph) {
      result.detail += " (done by the host; this says nothing of the board)";
    }
  } catch (const conformance::Verdict& verdict) {
    result.status = verdict.status;
    result.detail = verdict.what();
  } catch (const Error& error) {
    result.status = CheckStatus::Failed;
    result.detail = fmt::format("{}: {}", to_string(error.code()), error.what());
  } catch (const std::exception& error) {
    result.status = CheckStatus::Failed;
    result.detail = fmt::format("the device threw what is no calrt::Error: {}", error.what());
  }
  if (result.status == CheckStatus::Failed) session.spoil();
  return result;
}

}  // namespace

std::string_view to_string(CheckStatus status) {
  constexpr std::array kNames{"passed", "failed", "skipped"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::vector<CheckResult> check_conformance(DeviceIo& device, const ConformancePackage& package,
                                           const ConformanceOptions& options) {
  Session session(device, package, options);
  std::vector<CheckResult> results;
  const auto report = [&](CheckResult result) {
    if (options.on_result) options.on_result(result);
    results.push_back(std::move(result));
  };
  report(run_check({"deploy", "the package's weights and graphs deploy", check_deploy}, session));
  const bool deployed = results[0].status == CheckStatus::Passed;
  std::vector groups{conformance::memory_checks(), conformance::job_checks(),
                     conformance::kv_checks()};
  if (options.fail_next_job) groups.push_back(conformance::failure_checks());
  for (const std::span<const Check> checks : groups) {
    for (const Check& check : checks) {
      report(deployed ? run_check(check, session)
                      : CheckResult{std::string(check.name), CheckStatus::Skipped,
                                    "the package did not deploy"});
    }
  }
  return results;
}

}  // namespace calrt
