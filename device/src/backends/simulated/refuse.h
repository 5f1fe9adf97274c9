#pragma once

#include <string>

#include "calrt/address.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

/// Throws DeviceRefused. The message says what the host did wrong.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::DeviceRefused, "the device refused {}",
       fmt::format(format, std::forward<Args>(args)...));
}

/// "64 bytes at 0xc0000000 on chiplet 1".
inline std::string describe_place(std::uint32_t chip, AddressRange range) {
  return fmt::format("{} at {:#x} on chiplet {}", count_of(range.size, "byte"), range.address,
                     chip);
}

}  // namespace calrt
