#pragma once

#include <cstdint>
#include <string_view>

#include "support/fail.h"

namespace calrt {

inline void require_of_spec(bool holds, std::string_view rule) {
  if (!holds) fail(ErrorCode::InvalidArgument, "cannot build the package: {}", rule);
}

inline void require_in_range(std::string_view field, std::uint32_t value, std::uint32_t max) {
  require_of_spec(value >= 1 && value <= max,
                  fmt::format("{} is {}, and must be from 1 to {}", field, value, max));
}

}  // namespace calrt
