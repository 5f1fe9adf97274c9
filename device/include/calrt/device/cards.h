#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace calrt {

/// A Calculet card on the PCI bus. A field that sysfs does not give is empty.
struct PciCard {
  std::string address;     ///< Such as "0000:01:00.0".
  std::string driver;      ///< The kernel driver bound to it.
  std::string link_speed;  ///< Such as "16.0 GT/s PCIe".
  std::string link_width;  ///< Its lanes.
};

/// The cards with the PCI ID 20f5:c001, in address order. None if there is no sysfs or no PCI bus.
std::vector<PciCard> find_cards(const std::filesystem::path& sysfs = "/sys");

}  // namespace calrt
