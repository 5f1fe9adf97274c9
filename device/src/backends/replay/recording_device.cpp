#include "backends/replay/record_file.h"
#include "backends/replay/weight_digest.h"
#include "calls/call_text.h"
#include "calrt/device/recording.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt {

/// Makes calls and notes their outcomes. The first trouble with the file ends the recording and
/// is held back for finish().
class RecordingDevice::Journal final : public CallDevice<Journal> {
 public:
  Journal(std::shared_ptr<DeviceIo> device, const std::filesystem::path& path)
      : device_(std::move(device)) {
    if (!device_) fail(ErrorCode::InvalidArgument, "there is no device to record; open one first");
    capabilities_ = device_->capabilities();
    capabilities_.repeatable = true;
    writer_.emplace(path, capabilities_);
  }

  ~Journal() override {
    try {
      if (has_calls_) finish();
    } catch (const std::exception& error) {
      log_warning("the recording is lost: {}", error.what());
    }
  }

  const DeviceCapabilities& capabilities() const override { return capabilities_; }
  DeviceOwnership& ownership() override { return device_->ownership(); }
  // Neither changes a result, so a replay needs neither.
  void expect_greedy(std::uint32_t tokens) override { device_->expect_greedy(tokens); }
  std::optional<JobTiming> job_timing(std::chrono::milliseconds timeout) override {
    return device_->job_timing(timeout);
  }

  template <typename Call>
  std::uint64_t handle(const Call& call, CallBytes bytes) {
    if constexpr (std::same_as<Call, WriteCall>) {
      if (weights_.is_weight(call.to)) return write_weights(call.to, bytes.written);
    }
    has_calls_ = true;
    end_weights();
    const std::string text = call_text(&call, bytes.written);
    std::uint64_t result = 0;
    try {
      result = make_call(*device_, call, bytes);
    } catch (const Error& error) {
      store([&] { writer_->add_failure(text, 0, error); });
      throw;
    }
    store([&] { writer_->add(text, result, bytes.read); });
    if constexpr (std::same_as<Call, AttachCall>) weights_ = WeightDigest(call);
    return result;
  }

  void finish() {
    end_weights();
    store([&] { writer_->commit(); });
    writer_.reset();
    if (const std::exception_ptr trouble = std::exchange(trouble_, nullptr)) {
      std::rethrow_exception(trouble);
    }
  }

 private:
  std::uint64_t write_weights(DeviceAddress to, std::span<const std::byte> bytes) {
    try {
      device_->write(to, bytes);
    } catch (const Error& error) {
      // A hash of the part that arrived would depend on where the host cut its writes.
      store([&] { writer_->add_failure(kWeightsCall, weights_.size(), error); });
      weights_.take();
      throw;
    }
    weights_.add(to, bytes);
    return 0;
  }

  void end_weights() {
    if (weights_.size() == 0) return;
    const std::string text = weights_.take();
    store([&] { writer_->add(text, 0); });
  }

  void store(const std::function<void()>& step) {
    if (!writer_) return;
    try {
      step();
    } catch (const Error&) {
      trouble_ = std::current_exception();
      writer_.reset();
    }
  }

  std::shared_ptr<DeviceIo> device_;
  DeviceCapabilities capabilities_;
  std::optional<RecordingWriter> writer_;
  std::exception_ptr trouble_;
  WeightDigest weights_;
  bool has_calls_ = false;
};

RecordingDevice::RecordingDevice(std::shared_ptr<DeviceIo> device,
                                 const std::filesystem::path& path)
    : ForwardingDevice(std::make_shared<Journal>(std::move(device), path)) {}

RecordingDevice::~RecordingDevice() = default;

void RecordingDevice::finish() { static_cast<Journal&>(inner()).finish(); }

}  // namespace calrt
