#pragma once

#include "backends/replay/record_file.h"
#include "backends/replay/weight_digest.h"
#include "calrt/device_io.h"

namespace calrt {

/// Answers from a recording for as long as the calls are the recorded ones. The first that differs
/// is DeviceRefused, and every call after it repeats that error, so that no retry can hide it.
class ReplayDevice : public DeviceIo {
 public:
  explicit ReplayDevice(RecordingSource source);
  /// Warns of calls that were never made.
  ~ReplayDevice() override;

  const DeviceCapabilities& capabilities() const override { return capabilities_; }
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
  const std::optional<CallRecord>& upcoming();
  CallRecord play(std::string_view call);
  CallRecord match(std::string_view call);

  RecordingReader reader_;
  DeviceCapabilities capabilities_;
  WeightDigest weights_;
  std::optional<CallRecord> upcoming_;
  std::optional<Error> difference_;
  std::uint64_t played_ = 0;
};

}  // namespace calrt
