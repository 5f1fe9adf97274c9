#pragma once

#include <filesystem>
#include <memory>

#include "calrt/device_io.h"

namespace calrt {

/// Keeps a device resident and serves it to one client at a time, as docs/link.md describes.
class DeviceServer {
 public:
  /// Listens at `path` from now on, for the `socket` device. It replaces a socket that a dead
  /// server left there. DeviceBusy if a live one is there, and Io for any other kind of file.
  static std::unique_ptr<DeviceServer> on_socket(
      std::shared_ptr<DeviceIo> device, const std::filesystem::path& path,
      std::filesystem::perms permissions = std::filesystem::perms::owner_read |
                                           std::filesystem::perms::owner_write);

  /// Becomes the function behind the FunctionFS mounted at `folder`, for the `usb` device. The
  /// gadget can be bound to its controller once this has returned.
  static std::unique_ptr<DeviceServer> on_usb_gadget(std::shared_ptr<DeviceIo> device,
                                                     const std::filesystem::path& folder);

  DeviceServer(const DeviceServer&) = delete;
  DeviceServer& operator=(const DeviceServer&) = delete;
  /// run() must have returned.
  virtual ~DeviceServer() = default;

  /// Serves until stop(). Call it once. Nothing that a client does makes it throw.
  virtual void run() = 0;

  /// Makes run() drop its client and return, once the device has finished the call that it is in.
  /// Safe from any thread, from a signal handler, and before run().
  virtual void stop() noexcept = 0;

 protected:
  DeviceServer() = default;
};

}  // namespace calrt
