#pragma once

#include <string>
#include <vector>

#include "calrt/device/conformance.h"
#include "calrt/llm/executor.h"

namespace calrt::test {

/// The names of the checks that ended with `status`, each followed by a space.
std::string checks_that(CheckStatus status, const std::vector<CheckResult>& results);

/// Runs the suite, fails the test for each check that fails, and returns those that were skipped.
std::string expect_conformance(DeviceIo& device, const ConformancePackage& package);

/// The tokens that greedy decoding adds to `prompt`.
std::vector<Token> greedy_tokens(Executor& executor, std::vector<Token> prompt, std::size_t count);

/// A path as a value in a device URI.
std::string uri_value(const std::filesystem::path& path);

}  // namespace calrt::test
