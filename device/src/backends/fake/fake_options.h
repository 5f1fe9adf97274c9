#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fake/fake_uri.h"

namespace calrt {

inline constexpr double kMaxFakeJobMs = 3'600'000;
inline constexpr double kMinFakeLinkMbps = 0.001;
inline constexpr double kMaxFakeLinkMbps = 1e9;
inline constexpr std::uint64_t kMaxFakeScriptBytes = 4 << 20;

/// `source` names the text in messages.
std::vector<FakeReply> parse_fake_script(std::string_view json, std::string source);

/// InvalidArgument for a number out of range, an empty function or two faults on one job.
void check_fake_options(const FakeOptions& options);

}  // namespace calrt
