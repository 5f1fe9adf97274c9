#pragma once

#include "calrt/device_io.h"

namespace calrt::tools {

/// Takes every call and does nothing, so that all the time measured is the caller's.
class IdleDevice : public DeviceIo {
 public:
  const DeviceCapabilities& capabilities() const override { return capabilities_; }
  bool attach(const PackageDescription&) override { return false; }
  GraphId load(const GraphDescription&) override { return graphs_++; }
  void write(DeviceAddress, std::span<const std::byte>) override {}
  void read(DeviceAddress, std::span<std::byte>, Stride) override {}
  void copy(DeviceAddress, DeviceAddress, std::uint64_t) override {}
  JobId submit(GraphId, Slot, std::span<const CsrValue>) override { return ++jobs_; }
  void wait(JobId, std::chrono::milliseconds) override {}
  void reset_row(std::uint32_t) override {}
  void reset() override {}

 private:
  DeviceCapabilities capabilities_{.name = "idle"};
  GraphId graphs_ = 0;
  JobId jobs_ = 0;
};

}  // namespace calrt::tools
