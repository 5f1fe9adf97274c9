#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct libusb_context;
struct libusb_device;

namespace calrt {

/// Which devices the user means.
struct UsbFilter {
  std::optional<std::uint64_t> vendor;
  std::optional<std::uint64_t> product;
  std::optional<std::string> serial;
};

/// A link interface of an attached device.
struct UsbLink {
  std::shared_ptr<libusb_context> context;
  std::shared_ptr<libusb_device> device;
  std::uint16_t vendor = 0;
  std::uint16_t product = 0;
  std::string serial;
  std::string port;  ///< As sysfs names it, such as "1-4.2".
  std::uint8_t interface = 0;
  std::uint8_t in_endpoint = 0;
  std::uint8_t out_endpoint = 0;
  std::size_t packet_bytes = 0;  ///< Of the OUT endpoint.

  /// For messages.
  std::string name() const;
};

/// Reads only what the kernel knows already: it opens no device and sends nothing to any.
/// DeviceLost if libusb finds no USB at all.
std::vector<UsbLink> find_usb_links(const UsbFilter& filter);

}  // namespace calrt
