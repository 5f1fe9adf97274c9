#pragma once

#include <functional>
#include <memory>
#include <string>

#include "calrt/device/registry.h"
#include "link/byte_stream.h"
#include "status/status.h"

namespace calrt {

struct LinkOptions {
  std::string name;                   ///< What messages call the far end.
  Patience wait{0};                   ///< For a device that is busy or not there yet.
  Patience patience = kLinkPatience;  ///< For any progress.
  Patience reconnect = kReconnectPatience;

  /// Reads the options `wait` and `timeout`, which every transport has.
  static LinkOptions from(const DeviceUri& uri, std::string name);
};

/// Opens a connection. It throws DeviceLost if nothing is there, DeviceBusy if someone else has
/// the device, and DeviceUnavailable for what waiting would not cure.
using Connector = std::function<std::unique_ptr<ByteStream>()>;

/// The device that a server has at the far end. reset() connects again when it must.
std::shared_ptr<DeviceIo> open_link(Connector connect, LinkOptions options);

/// Asks the server who has its device.
DeviceReport report_on_link(const Connector& connect, const LinkOptions& options);

}  // namespace calrt
