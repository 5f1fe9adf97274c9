#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "calrt/llm/executor.h"
#include "harness/scratch.h"

namespace calrt::test {

/// What the vendor's own language models are reported to be: decode-only, with one KV row that
/// cannot be rewound, one address for both slots and no true types.
inline constexpr LanguagePackageSpec kVendorShaped{.graphs = LanguageGraphs::DecodeOnly,
                                                   .token_type = DataType::U32,
                                                   .shared_slots = true,
                                                   .untyped_output = true};

/// `count` tokens below 100 that differ from one `seed` to another from the first on.
inline std::vector<Token> some_tokens(std::size_t count, Token seed = 0) {
  std::vector<Token> tokens;
  for (Token index = 0; index < count; ++index)
    tokens.push_back((seed + index * index + index / 7) % 100);
  return tokens;
}

inline std::vector<Token> operator+(std::vector<Token> first, const std::vector<Token>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::vector<FakeCall> calls_of(const FakeDevice& device, FakeCall::Kind kind) {
  std::vector<FakeCall> calls = device.calls();
  std::erase_if(calls, [kind](const FakeCall& call) { return call.kind != kind; });
  return calls;
}

/// A synthetic language model, deployed on a fake device whose log starts empty.
struct FakeModel {
  explicit FakeModel(const LanguagePackageSpec& spec = {}, FakeOptions options = {},
                     const ExecutorOptions& executor_options = {})
      : package(build_language_package(scratch.path(), spec)),
        device(std::make_shared<FakeDevice>(with_log(std::move(options)))),
        executor(package, device, executor_options) {
    device->clear_calls();
  }

  static FakeOptions with_log(FakeOptions options) {
    options.log_size = 1000;
    return options;
  }

  Scratch scratch;
  Calbin package;
  std::shared_ptr<FakeDevice> device;
  Executor executor;
};

}  // namespace calrt::test
