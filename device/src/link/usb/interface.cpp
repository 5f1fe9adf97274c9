#include "link/usb/interface.h"

#include <linux/usb/functionfs.h>

#include <array>

namespace calrt {
namespace {

using DescriptorBytes = std::vector<std::uint8_t>;

void append_le(DescriptorBytes& bytes, std::size_t value, int width) {
  for (int i = 0; i < width; ++i) bytes.push_back(static_cast<std::uint8_t>(value >> (8 * i)));
}

void append_all(DescriptorBytes& bytes, const DescriptorBytes& more) {
  for (const std::uint8_t byte : more) bytes.push_back(byte);
}

// A magic number, the whole block's length, two words or more, and the body.
DescriptorBytes functionfs_block(std::uint32_t magic, std::initializer_list<std::uint32_t> words,
                                 const DescriptorBytes& body) {
  DescriptorBytes block;
  append_le(block, magic, 4);
  append_le(block, 8 + 4 * words.size() + body.size(), 4);
  for (const std::uint32_t word : words) append_le(block, word, 4);
  append_all(block, body);
  return block;
}

}  // namespace

std::vector<std::uint8_t> usb_interface_descriptors(UsbSpeed speed) {
  constexpr std::array<std::size_t, 3> kPacketBytes{64, 512, 1024};
  constexpr std::uint8_t kEndpoints = 2;
  constexpr std::uint8_t kNameIndex = 1;
  DescriptorBytes bytes{
      USB_DT_INTERFACE_SIZE, USB_DT_INTERFACE, 0,         0, kEndpoints, kUsbClass,
      kUsbSubclass,          kUsbProtocol,     kNameIndex};
  for (const std::uint8_t address : std::array<std::uint8_t, 2>{USB_DIR_OUT | 1, USB_DIR_IN | 2}) {
    append_all(bytes, {USB_DT_ENDPOINT_SIZE, USB_DT_ENDPOINT, address, USB_ENDPOINT_XFER_BULK});
    append_le(bytes, kPacketBytes[static_cast<std::size_t>(speed)], 2);
    bytes.push_back(0);  // No polling interval.
    if (speed == UsbSpeed::Super) {
      constexpr std::uint8_t kMaxBurst = 15;
      append_all(bytes, {USB_DT_SS_EP_COMP_SIZE, USB_DT_SS_ENDPOINT_COMP, kMaxBurst, 0, 0, 0});
    }
  }
  return bytes;
}

std::vector<std::uint8_t> functionfs_descriptors() {
  DescriptorBytes body;
  for (const UsbSpeed speed : {UsbSpeed::Full, UsbSpeed::High, UsbSpeed::Super}) {
    append_all(body, usb_interface_descriptors(speed));
  }
  constexpr std::uint32_t kSpeeds =
      FUNCTIONFS_HAS_FS_DESC | FUNCTIONFS_HAS_HS_DESC | FUNCTIONFS_HAS_SS_DESC;
  // The numbers count each speed's descriptors.
  return functionfs_block(FUNCTIONFS_DESCRIPTORS_MAGIC_V2, {kSpeeds, 3, 3, 5}, body);
}

std::vector<std::uint8_t> functionfs_strings() {
  constexpr std::size_t kUsEnglish = 0x0409;
  DescriptorBytes body;
  append_le(body, kUsEnglish, 2);
  append_all(body, {kUsbInterfaceName.begin(), kUsbInterfaceName.end()});
  body.push_back(0);
  // One string in one language.
  return functionfs_block(FUNCTIONFS_STRINGS_MAGIC, {1, 1}, body);
}

}  // namespace calrt
