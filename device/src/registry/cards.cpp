#include "calrt/device/cards.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "support/descriptor.h"
#include "support/text.h"

namespace calrt {
namespace {

constexpr std::uint64_t kCalculetVendor = 0x20f5;
constexpr std::uint64_t kKs1Device = 0xc001;

/// Not an InputFile: sysfs gives every attribute the size of a page, whatever it holds.
std::string read_attribute(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 128> text{};
  const ssize_t size = file ? ::read(file.get(), text.data(), text.size()) : 0;
  return printable(trim({text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}));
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
