#include "device/check_command.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "calrt/device/recording.h"
#include "calrt/device/registry.h"
#include "calrt/llm/model_plan.h"
#include "common/console.h"
#include "common/device_options.h"
#include "device/device_argument.h"
#include "files/temporary_folder.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr double kMaxCheckTimeoutSeconds = 86400;

std::ptrdiff_t count_status(const std::vector<CheckResult>& results, CheckStatus status) {
  return std::ranges::count(results, status, &CheckResult::status);
}

void print_check_result(const CheckResult& result) {
  print(fmt::format("{:<8} {:<14} {}\n",
                    result.status == CheckStatus::Failed ? "FAILED" : to_string(result.status),
                    result.name, printable(result.detail)));
}

Json checks_json(const DeviceCapabilities& capabilities, const std::vector<CheckResult>& results) {
  Json document{{"device",
                 {{"name", capabilities.name},
                  {"hardware", capabilities.hardware},
                  {"strided_read", capabilities.strided_read},
                  {"copy", capabilities.copy},
                  {"keeps_kv", capabilities.keeps_kv},
                  {"keeps_weights", capabilities.keeps_weights}}},
                {"checks", Json::array()}};
  for (const CheckResult& result : results) {
    document["checks"].push_back(
        {{"name", result.name}, {"status", to_string(result.status)}, {"detail", result.detail}});
  }
  for (const auto status : {CheckStatus::Passed, CheckStatus::Failed, CheckStatus::Skipped}) {
    document[std::string(to_string(status))] = count_status(results, status);
  }
  return document;
}

/// A package with its language graphs, if it has any. BadPackage if it breaks the contract or does
/// not state its vocabulary.
ConformancePackage plan_for_conformance(Calbin package, const Settings& overrides) {
  const PlanResult planned = plan_model(package, overrides);
  throw_if_errors(planned.findings);
  ConformancePackage result{std::move(package)};
  if (!planned.plan) return result;
  const ModelPlan& plan = *planned.plan;
  if (!plan.vocabulary_size) {
    fail(ErrorCode::BadPackage, "{} does not state its vocabulary; pass --vocab N",
         result.calbin.root.string());
  }
  result.language_graphs.push_back({plan.prefill.model, plan.prefill.contract});
  if (plan.decode.model != plan.prefill.model) {
    result.language_graphs.push_back({plan.decode.model, plan.decode.contract});
  }
  return result;
}

}  // namespace

CheckCommand::CheckCommand(CommandLine& command_line)
    : command_line_(command_line),
      options_(command_line.subcommand("check", "Run the conformance suite on a device")) {
  add_device_argument(options_, "URI", uri_, "The device, such as fake or plugin:path=LIB");
  options_.text("--package", "DIR", package_.folder,
                "The package to deploy, if the device needs a real one; the same as DIR");
  package_.add_to(options_);
  options_.value(
      "--timeout", "SECONDS", "For one job (default 60)", [this](const std::string& given) {
        suite_.timeout = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(
            Options::read_real(given, 0.001, kMaxCheckTimeoutSeconds)));
      });
  options_.real<double>(
      "--tolerance", suite_.tolerance,
      "How far logits that should agree may differ, as a fraction of their spread (default 0.03)",
      0, 0.5);
  options_.text("--record", "FILE", record_, "Record the calls, for replay:path=FILE");
}

int CheckCommand::run() const {
  if (options_.given("--package") && options_.given("DIR")) {
    fail(ErrorCode::Usage, "there are two packages; give either DIR or --package");
  }
  std::optional<TemporaryFolder> synthetic;
  if (!options_.given("--package") && !options_.given("DIR")) synthetic.emplace("calrt-check");
  const ConformancePackage package =
      synthetic ? write_conformance_package(synthetic->path())
                : plan_for_conformance(package_.load(), package_.overrides);
  for (const char* option : {"--vocab", "--logits-type", "--tensor", "--parameters"}) {
    if (synthetic && options_.given(option)) log_warning("{} is ignored without a package", option);
  }
  PathUses paths;
  DeviceOptions::list_paths(uri_, paths);
  paths.reads_package(package.calbin);
  if (record_) paths.writes("--record", *record_);
  paths.writes("the results", "-");
  paths.check();

  std::shared_ptr<DeviceIo> device = open_device(uri_);
  if (synthetic && device->capabilities().hardware) {
    fail(ErrorCode::Usage,
         "{} is real hardware, which would run the synthetic package's placeholder images as "
         "programs; pass --package DIR with a package that was compiled for it",
         quote(device->capabilities().name));
  }
  std::shared_ptr<RecordingDevice> recording;
  if (record_) device = recording = std::make_shared<RecordingDevice>(device, *record_);

  ConformanceOptions options = suite_;
  if (!command_line_.json()) options.on_result = print_check_result;
  const std::vector<CheckResult> results = check_conformance(*device, package, options);
  if (recording) recording->finish();

  const auto failed = count_status(results, CheckStatus::Failed);
  if (command_line_.json()) {
    print_json(checks_json(device->capabilities(), results));
  } else {
    print(fmt::format("\n{}: {} passed, {} failed, {} skipped\n",
                      printable(device->capabilities().name),
                      count_status(results, CheckStatus::Passed), failed,
                      count_status(results, CheckStatus::Skipped)));
  }
  if (synthetic && failed > 0) {
    log_warning(
        "the package was synthetic, and its images are no real programs; for a device that runs "
        "them, pass --package DIR");
  }
  return failed > 0 ? 3 : 0;
}

}  // namespace calrt::tools
