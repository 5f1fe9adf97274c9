#include "calrt/device/cards.h"

#include <algorithm>

#include "registry/sysfs.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint64_t kCalculetVendor = 0x20f5;
constexpr std::uint64_t kKs1Device = 0xc001;

std::string read_attribute(const std::filesystem::path& path) {
  return printable(read_sysfs(path));
}

}  // namespace

std::vector<PciCard> find_cards(const std::filesystem::path& sysfs) {
  std::vector<PciCard> cards;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(sysfs / "bus/pci/devices", error), end;
       entry != end; entry.increment(error)) {
    const std::filesystem::path& folder = entry->path();
    if (parse_unsigned(read_attribute(folder / "vendor")) != kCalculetVendor ||
        parse_unsigned(read_attribute(folder / "device")) != kKs1Device) {
      continue;
    }
    cards.push_back(
        {printable(folder.filename().string()),
         printable(std::filesystem::read_symlink(folder / "driver", error).filename().string()),
         read_attribute(folder / "current_link_speed"),
         read_attribute(folder / "current_link_width")});
  }
  std::ranges::sort(cards, {}, &PciCard::address);
  return cards;
}

}  // namespace calrt
