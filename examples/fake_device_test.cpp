// Tests a decoding loop of your own with no hardware, and with faults that hardware rarely shows.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "calrt/llm/executor.h"

using Tokens = std::vector<calrt::Token>;

// The code under test: greedy decoding that starts its sequence again after a device fault.
static Tokens continue_greedily(calrt::Executor& executor, Tokens tokens, std::size_t length) {
  constexpr calrt::SequenceId kSequence = 0;
  for (int faults = 0; tokens.size() < length;) {
    try {
      const auto unseen = std::span(tokens).subspan(executor.length(kSequence));
      tokens.push_back(executor.forward(kSequence, unseen).argmax());
    } catch (const calrt::Error& error) {
      if (!is_device_error(error.code()) || ++faults > 1) throw;
      if (!executor.ready()) executor.recover();
      executor.reset_sequence(kSequence);
    }
  }
  return tokens;
}

TEST_CASE("decoding outlives a device that is unplugged") {
  // The package is written into the current folder.
  const calrt::Calbin package = calrt::build_language_package("synthetic-model", {});
  const auto device = std::make_shared<calrt::FakeDevice>(calrt::FakeOptions{
      .follow = {10, 11, 12, 13, 14}, .faults = {{calrt::FakeFault::Kind::Unplug, 3}}});
  calrt::Executor executor(package, device);

  CHECK(continue_greedily(executor, {7, 10}, 6) == Tokens{7, 10, 11, 12, 13, 14});
  CHECK(executor.runtime().stats().recoveries == 1);
}
