#pragma once

#include <string>
#include <vector>

#include "calrt/device/conformance.h"
#include "calrt/device/package_builder.h"
#include "calrt/device/registry.h"
#include "harness/check.h"
#include "harness/formula.h"
#include "harness/process.h"
#include "json/json.h"

// What every transport must do, given the URI of a served fake device.
namespace calrt::test {

inline void check_conforms(const std::string& uri, const ConformanceOptions& options = {}) {
  const Scratch scratch;
  const auto results =
      check_conformance(*open_device(uri), write_conformance_package(scratch.path()), options);
  CHECK(results.size() > 10);
  for (const CheckResult& result : results) {
    INFO(result.name, ": ", result.detail);
    CHECK(result.status == CheckStatus::Passed);
  }
}

/// A run of calrt-run on a package of build_language_package()'s default vocabulary.
class FormulaRun {
 public:
  FormulaRun(const std::filesystem::path& package, const std::string& uri,
             const std::string& retries = "3")
      : process_("calrt-run", {package, "--device", uri, "--tokens", "5,6,7", "--max-new-tokens",
                               std::to_string(kTokens), "--retries", retries, "--json"}) {}

  Process& process() { return process_; }

  /// Checks that it ends with the formula's tokens, and returns its `bytes_deployed`.
  std::uint64_t finish() {
    const Outcome outcome = process_.wait();
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const auto document = JsonDocument::parse(outcome.out, "calrt-run");
    std::vector<Token> tokens;
    for (const JsonField& token : document.root().at("tokens").elements()) {
      tokens.push_back(token.as_uint32());
    }
    CHECK((tokens == formula_tokens({5, 6, 7}, kTokens, LanguagePackageSpec().vocabulary)));
    return document.root().at("stats").at("bytes_deployed").as_uint64();
  }

 private:
  static constexpr std::size_t kTokens = 6;

  Process process_;
};

inline void check_deploys_once(const std::string& uri) {
  const Scratch package;
  build_language_package(package.path(),
                         {.prefill_logits = {.tiled = true}, .weight_bytes = 300'000});
  CHECK(FormulaRun(package.path(), uri).finish() >= 300'000);
  CHECK(FormulaRun(package.path(), uri).finish() == 0);
}

}  // namespace calrt::test
