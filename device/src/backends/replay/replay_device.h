#pragma once

#include "backends/replay/record_file.h"
#include "backends/replay/weight_digest.h"
#include "calls/call_text.h"

namespace calrt {

/// Answers from a recording for as long as the calls are the recorded ones. The first that differs
/// is DeviceRefused, and every call after it repeats that error, so that no retry can hide it.
class ReplayDevice : public CallDevice<ReplayDevice> {
 public:
  explicit ReplayDevice(ByteSource source);
  /// Warns of calls that were never made.
  ~ReplayDevice() override;

  const DeviceCapabilities& capabilities() const override { return capabilities_; }

  template <typename Call>
  std::uint64_t handle(const Call& call, CallBytes bytes) {
    if constexpr (std::same_as<Call, WriteCall>) {
      if (weights_.is_weight(call.to)) return write_weights(call.to, bytes.written);
    }
    const std::uint64_t result = play(call_text(&call, bytes.written), bytes.read);
    if constexpr (std::same_as<Call, AttachCall>) weights_ = WeightDigest(call);
    return result;
  }

 private:
  const std::optional<CallRecord>& upcoming();
  std::uint64_t play(std::string_view call, std::span<std::byte> read);
  std::uint64_t write_weights(DeviceAddress to, std::span<const std::byte> bytes);
  CallRecord match(std::string_view call);

  RecordingReader reader_;
  DeviceCapabilities capabilities_;
  WeightDigest weights_;
  std::optional<CallRecord> upcoming_;
  std::optional<Error> difference_;
  std::uint64_t played_ = 0;
};

}  // namespace calrt
