#pragma once

#include <atomic>
#include <stdexcept>

#include "calrt/device/fake.h"
#include "harness/formula.h"

namespace calrt::test {

/// Options for a fake with the formula's tokens, whose next job fails once `armed` is set.
inline FakeOptions failing_when(std::atomic<bool>& armed) {
  return {.logits = [&armed](std::span<const Token> history, std::span<float> logits) {
    if (armed.exchange(false)) throw std::runtime_error("as the test asked");
    const auto vocabulary = static_cast<std::uint32_t>(logits.size());
    logits[formula_best({history.begin(), history.end()}, vocabulary)] = 8;
  }};
}

}  // namespace calrt::test
