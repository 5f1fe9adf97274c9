#include "link/usb/discovery.h"

#if CALRT_WITH_USB

#include <libusb.h>

#include <array>
#include <span>

#include "link/usb/interface.h"
#include "registry/sysfs.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

// libusb would ask the device for a string, where sysfs has the kernel's copy.
std::string sysfs_string(const std::string& relative) {
  return read_sysfs("/sys/bus/usb/devices/" + relative);
}

std::string port_of(libusb_device* device) {
  std::array<std::uint8_t, 7> ports{};  // USB allows no deeper tree.
  const int depth = libusb_get_port_numbers(device, ports.data(), ports.size());
  std::string name = std::to_string(libusb_get_bus_number(device));
  for (int i = 0; i < depth; ++i) name += fmt::format("{}{}", i == 0 ? '-' : '.', ports[i]);
  return name;
}

// Fills in the interface and its endpoints, if they have the link's shape.
bool take_interface(const libusb_interface_descriptor& setting, UsbLink& link) {
  if (setting.bInterfaceClass != kUsbClass || setting.bInterfaceSubClass != kUsbSubclass ||
      setting.bInterfaceProtocol != kUsbProtocol || setting.bNumEndpoints != 2) {
    return false;
  }
  link.interface = setting.bInterfaceNumber;
  link.in_endpoint = link.out_endpoint = 0;
  for (const auto& endpoint : std::span(setting.endpoint, setting.bNumEndpoints)) {
    if ((endpoint.bmAttributes & LIBUSB_TRANSFER_TYPE_MASK) != LIBUSB_TRANSFER_TYPE_BULK) continue;
    if ((endpoint.bEndpointAddress & LIBUSB_ENDPOINT_IN) != 0) {
      link.in_endpoint = endpoint.bEndpointAddress;
    } else {
      link.out_endpoint = endpoint.bEndpointAddress;
      link.packet_bytes = endpoint.wMaxPacketSize;
    }
  }
  return link.in_endpoint != 0 && link.out_endpoint != 0;
}

std::optional<UsbLink> link_of(libusb_device* device, const UsbFilter& filter) {
  libusb_device_descriptor identity{};
  if (libusb_get_device_descriptor(device, &identity) != 0) return std::nullopt;
  UsbLink link{.vendor = identity.idVendor, .product = identity.idProduct, .port = port_of(device)};
  link.serial = sysfs_string(link.port + "/serial");
  if (filter.vendor.value_or(link.vendor) != link.vendor ||
      filter.product.value_or(link.product) != link.product ||
      filter.serial.value_or(link.serial) != link.serial) {
    return std::nullopt;
  }
  libusb_config_descriptor* active = nullptr;
  if (libusb_get_active_config_descriptor(device, &active) != 0) return std::nullopt;
  const std::shared_ptr<libusb_config_descriptor> config(active, libusb_free_config_descriptor);
  for (const auto& interface : std::span(config->interface, config->bNumInterfaces)) {
    if (interface.num_altsetting < 1 || !take_interface(*interface.altsetting, link)) continue;
    // Any vendor may use our class numbers, so they count only with our name or the user's ids.
    const std::string name = sysfs_string(fmt::format("{0}/{0}:{1}.{2}/interface", link.port,
                                                      config->bConfigurationValue, link.interface));
    if (name == kUsbInterfaceName || (filter.vendor && filter.product)) return link;
  }
  return std::nullopt;
}

}  // namespace

std::string UsbLink::name() const {
  return fmt::format("{:04x}:{:04x} at port {}{}", vendor, product, port,
                     serial.empty() ? "" : " with serial " + quote(serial));
}

std::vector<UsbLink> find_usb_links(const UsbFilter& filter) {
  libusb_context* started = nullptr;
  if (const int status = libusb_init(&started); status != 0) {
    fail(ErrorCode::DeviceLost, "libusb finds no USB bus ({})", libusb_error_name(status));
  }
  const std::shared_ptr<libusb_context> context(started, libusb_exit);
  libusb_device** listed = nullptr;
  const ssize_t count = libusb_get_device_list(context.get(), &listed);
  if (count < 0) {
    fail(ErrorCode::DeviceLost, "libusb cannot list the devices ({})",
         libusb_error_name(static_cast<int>(count)));
  }
  const std::shared_ptr<libusb_device*> list(
      listed, [](libusb_device** devices) { libusb_free_device_list(devices, 1); });

  std::vector<UsbLink> links;
  for (libusb_device* device : std::span(listed, count)) {
    if (std::optional<UsbLink> link = link_of(device, filter)) {
      link->context = context;
      link->device.reset(libusb_ref_device(device), libusb_unref_device);
      links.push_back(std::move(*link));
    }
  }
  return links;
}

}  // namespace calrt

#endif
