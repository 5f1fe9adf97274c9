#pragma once

#include <string_view>

namespace calrt {

/// The target that calrt-pack writes into a model manifest, as in "device0: [calrt-reference]".
inline constexpr std::string_view kReferenceTarget = "calrt-reference";

}  // namespace calrt
