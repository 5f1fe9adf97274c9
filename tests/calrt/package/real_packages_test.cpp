#include "calrt/llm/model_plan.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/placeholders.h"
#include "harness/scratch.h"
#include "package/manifest_writer.h"
#include "text/text.h"

namespace calrt::test {
namespace {

std::vector<std::string> codes_of(const std::vector<Finding>& findings) {
  std::vector<std::string> codes;
  for (const Finding& finding : findings) codes.push_back(finding.code);
  return codes;
}

TEST_CASE("real packages have no unknown line, and are written back as the compiler wrote them") {
  for (const char* name : {"tiny", "resize", "fused"}) {
    CAPTURE(name);
    const auto root = real_package(name);
    if (!root) return;
    Calbin package = load_calbin(*root);
    REQUIRE(package.submodels.size() == 1);
    CHECK(package.unknown_lines.empty());
    CHECK(package.submodels[0].unknown_lines.empty());

    const Scratch folder;
    package.root = folder.path();
    write_manifests(package);
    for (const std::string& file : {std::string(kModelManifest), package.submodels[0].manifest()}) {
      CHECK(std::string(trim(read_file(folder / file))) ==
            std::string(trim(read_file(*root / file))));
    }
  }
}

TEST_CASE("with payloads, a real package has no error and a ping/pong warning for each tensor") {
  for (const std::string name : {"tiny", "resize", "fused"}) {
    CAPTURE(name);
    const auto root = real_package(name);
    if (!root) return;
    const Scratch folder;
    const Calbin package = load_calbin(folder.copy(*root, name));
    add_placeholder_payloads(package);
    const std::vector<Finding> findings = check_calbin(package);
    CHECK(codes_of(findings) ==
          std::vector<std::string>(name == "tiny" ? 3 : 2, "shared_slot_address"));
    CHECK_NOTHROW(throw_if_errors(findings));
  }
}

TEST_CASE("resize and fused are no language model") {
  for (const char* name : {"resize", "fused"}) {
    const auto root = real_package(name);
    if (!root) return;
    const PlanResult result = plan_model(load_calbin(*root));
    CHECK_FALSE(result.plan.has_value());
    CHECK(codes_of(result.findings) == std::vector<std::string>{"not_a_language_model"});
  }
}

TEST_CASE("tiny is decode-only and asks for its vocabulary") {
  const auto root = real_package("tiny");
  if (!root) return;
  const PlanResult result = plan_model(load_calbin(*root));
  REQUIRE(result.plan.has_value());
  CHECK(result.plan->is_decode_only());
  CHECK_FALSE(result.plan->vocabulary_size.has_value());
  REQUIRE(codes_of(result.findings) == std::vector<std::string>{"unstated_vocabulary"});
  CHECK_CONTAINS(result.findings[0].remedy, "--vocab");
}

}  // namespace
}  // namespace calrt::test
