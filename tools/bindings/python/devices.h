#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include "bindings/python/bindings.h"
#include "bindings/python/closable.h"
#include "calrt/device/fake.h"
#include "calrt/device/recording.h"

namespace calrt::python {

/// The base of calrt.Device. Whoever keeps its io() keeps the Python object too, which is what
/// holds a fake's Python functions. Its own calls need the GIL.
class Device {
 public:
  explicit Device(std::shared_ptr<DeviceIo> io, std::shared_ptr<nb::object> owner = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  /// InvalidArgument once it is closed, and in a forked child.
  const std::shared_ptr<DeviceIo>& io() const { return opened_.open()->io; }
  const DeviceCapabilities& capabilities() const { return capabilities_; }
  /// InvalidArgument unless it is one.
  const FakeDevice& fake() const;
  bool calls_python() const { return owner_ != nullptr; }

  void record(const std::filesystem::path& file);
  void close();

 private:
  struct Opened {
    std::shared_ptr<DeviceIo> io;
    std::shared_ptr<RecordingDevice> recorder;
  };

  Closable<Opened> opened_;
  DeviceCapabilities capabilities_;
  std::shared_ptr<FakeDevice> fake_;
  /// A weak reference to the Python object, so that Python can collect a cycle through a function.
  std::shared_ptr<nb::object> owner_;
};

/// Keeps other threads off a device. It is made inside without_gil(), and waits until its turn
/// comes or the wait is interrupted. InvalidArgument if this thread is inside that device already.
class DeviceTurn {
 public:
  explicit DeviceTurn(DeviceIo& device);
  DeviceTurn(const DeviceTurn&) = delete;
  DeviceTurn& operator=(const DeviceTurn&) = delete;
  ~DeviceTurn();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  const DeviceTurn* outer_;
};

/// How long a job gets to end after Ctrl-C. Giving one up is a fault, which only a board minds.
std::chrono::milliseconds grace_of(const DeviceCapabilities& device);

}  // namespace calrt::python
