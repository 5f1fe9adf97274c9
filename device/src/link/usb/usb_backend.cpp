#include "link/client.h"
#include "link/usb/host_stream.h"
#include "registry/backends.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

#if CALRT_WITH_USB

constexpr std::string_view kNoUsbLink = "no USB device with a CALRT link interface is attached";

std::string names_of(const std::vector<UsbLink>& links) {
  std::vector<std::string> names;
  for (const UsbLink& link : links) names.push_back(link.name());
  return join(names, "; ");
}

Availability probe_usb() {
  try {
    const std::vector<UsbLink> links = find_usb_links({});
    return {!links.empty(), links.empty() ? std::string(kNoUsbLink) : names_of(links)};
  } catch (const Error& error) {
    return {false, error.what()};
  }
}

std::unique_ptr<ByteStream> connect_to_gadget(const UsbFilter& filter) {
  const std::vector<UsbLink> links = find_usb_links(filter);
  if (links.empty()) {
    const bool filtered = filter.vendor || filter.product || filter.serial;
    fail(ErrorCode::DeviceLost, "{}{}; its other end is calrt-device serve --usb-gadget",
         kNoUsbLink, filtered ? " that matches the options" : "");
  }
  if (links.size() > 1) {
    fail(ErrorCode::DeviceUnavailable,
         "several devices match ({}); choose one with serial=, vid= or pid=", names_of(links));
  }
  return open_usb_stream(links.front());
}

// lsusb prints ids in hexadecimal without a prefix, so that is how they are read, prefix or not.
std::optional<std::uint64_t> usb_id(const DeviceUri& uri, std::string_view option) {
  const std::optional<std::string> given = uri.text(option);
  if (!given) return std::nullopt;
  const std::string lower = to_lower(*given);
  const auto id = parse_unsigned(lower.starts_with("0x") ? lower : "0x" + lower);
  if (!id || *id > 0xFFFF) {
    fail(ErrorCode::Usage,
         "device usb: {} takes four hexadecimal digits as lsusb shows them, not {}", option,
         quote(*given));
  }
  return id;
}

Connector usb_connector(const DeviceUri& uri) {
  uri.allow_only({"vid", "pid", "serial", "wait", "timeout"});
  const UsbFilter filter{usb_id(uri, "vid"), usb_id(uri, "pid"), uri.text("serial")};
  return [filter] { return connect_to_gadget(filter); };
}

#else

Availability probe_usb() {
  return {false, "CALRT was built without libusb; configure it with -DCALRT_WITH_USB=ON"};
}

Connector usb_connector(const DeviceUri& /*uri*/) {
  fail(ErrorCode::DeviceUnavailable, "usb: {}", probe_usb().detail);
}

#endif

std::shared_ptr<DeviceIo> open_usb_device(const DeviceUri& uri) {
  return open_link(usb_connector(uri), LinkOptions::from(uri, "usb"));
}

}  // namespace

DeviceReport report_on_usb(const DeviceUri& uri) {
  return report_on_link(usb_connector(uri), LinkOptions::from(uri, "usb"));
}

Backend usb_backend() {
  return {.name = "usb",
          .summary = "a computer that runs calrt-device serve as a USB device",
          .attached = true,
          .probe = probe_usb,
          .open = open_usb_device};
}

}  // namespace calrt
