#pragma once

#include <filesystem>
#include <memory>

#include "calrt/device/forwarding.h"

namespace calrt {

/// Passes every call on to a device and writes it to a file, with its result or its error.
/// `replay:path=FILE` plays the file back with no device. Weights and images are kept as hashes;
/// whatever is read from the device is kept whole.
///
/// The file appears whole or not at all, so a process that is killed leaves none.
class RecordingDevice : public ForwardingDevice {
 public:
  /// Io if the file cannot be made. Later trouble with it never disturbs the run: see finish().
  RecordingDevice(std::shared_ptr<DeviceIo> device, const std::filesystem::path& path);
  /// Finishes a recording that holds any call, so that a run that ended in an error is kept.
  /// A failure here is only logged.
  ~RecordingDevice() override;

  /// Puts the file in place; Io if any of it could not be written, as on a full disk. Later calls
  /// reach the device and are not recorded. Finishing again does nothing.
  void finish();

  const DeviceCapabilities& capabilities() const override;
  bool attach(const PackageDescription& package) override;
  GraphId load(const GraphDescription& graph) override;
  void write(DeviceAddress to, std::span<const std::byte> bytes) override;
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride = {}) override;
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) override;
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override;
  void wait(JobId job, std::chrono::milliseconds timeout) override;
  void reset_row(std::uint32_t row) override;
  void reset() override;

 private:
  class Journal;

  DeviceCapabilities capabilities_;
  std::unique_ptr<Journal> journal_;
};

}  // namespace calrt
