#include "calrt/address.h"

namespace calrt {

std::vector<std::uint32_t> chips_of(const ChipMask& mask) {
  std::vector<std::uint32_t> chips;
  for (std::uint32_t chip = 0; chip < kMaxChips; ++chip) {
    if (mask[chip]) chips.push_back(chip);
  }
  return chips;
}

}  // namespace calrt
