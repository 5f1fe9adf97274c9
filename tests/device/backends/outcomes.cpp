#include "outcomes.h"

#include "harness/check.h"

namespace calrt::test {

std::string checks_that(CheckStatus status, const std::vector<CheckResult>& results) {
  std::string names;
  for (const CheckResult& result : results) {
    if (result.status == status) names += result.name + " ";
  }
  return names;
}

std::string expect_conformance(DeviceIo& device, const ConformancePackage& package) {
  const std::vector<CheckResult> results = check_conformance(device, package);
  for (const CheckResult& result : results) {
    CHECK_MESSAGE(result.status != CheckStatus::Failed, result.name, ": ", result.detail);
  }
  return checks_that(CheckStatus::Skipped, results);
}

std::vector<Token> greedy_tokens(Executor& executor, std::vector<Token> prompt, std::size_t count) {
  std::vector<Token> tokens;
  while (tokens.size() < count) {
    tokens.push_back(executor.forward(0, prompt).argmax());
    prompt = {tokens.back()};
  }
  return tokens;
}

std::string uri_value(const std::filesystem::path& path) {
  std::string value;
  for (const char letter : path.string()) value.append(letter == ',' ? 2 : 1, letter);
  return value;
}

}  // namespace calrt::test
