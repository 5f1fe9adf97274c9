#include <type_traits>

#include "backends/replay/call_text.h"
#include "backends/replay/record_file.h"
#include "backends/replay/weight_digest.h"
#include "calrt/device/recording.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt {

/// Makes calls and notes their outcomes. The first trouble with the file ends the recording and
/// is held back for finish().
class RecordingDevice::Journal {
 public:
  Journal(const std::filesystem::path& path, const DeviceCapabilities& capabilities)
      : writer_(std::in_place, path, capabilities) {}

  bool has_calls() const { return has_calls_; }

  /// `data` is what `action` fills in.
  template <typename Action>
  std::uint64_t call(std::string_view text, const Action& action,
                     std::span<const std::byte> data = {}) {
    has_calls_ = true;
    end_weights();
    std::uint64_t result = 0;
    try {
      if constexpr (std::is_void_v<decltype(action())>) {
        action();
      } else {
        result = action();
      }
    } catch (const Error& error) {
      store([&] { writer_->add_failure(text, 0, error); });
      throw;
    }
    store([&] { writer_->add(text, result, data); });
    return result;
  }

  void expect_weights(const PackageDescription& package) { weights_ = WeightDigest(package); }

  void write(DeviceIo& device, DeviceAddress to, std::span<const std::byte> bytes) {
    if (!weights_.is_weight(to)) {
      call(call_text::write(to, bytes), [&] { device.write(to, bytes); });
      return;
    }
    try {
      device.write(to, bytes);
    } catch (const Error& error) {
      // A hash of the part that arrived would depend on where the host cut its writes.
      store([&] { writer_->add_failure(call_text::kWeights, weights_.size(), error); });
      weights_.take();
      throw;
    }
    weights_.add(to, bytes);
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

  std::optional<RecordingWriter> writer_;
  std::exception_ptr trouble_;
  WeightDigest weights_;
  bool has_calls_ = false;
};

RecordingDevice::RecordingDevice(std::shared_ptr<DeviceIo> device,
                                 const std::filesystem::path& path)
    : ForwardingDevice(std::move(device)),
      capabilities_(inner().capabilities()),
      journal_(std::make_unique<Journal>(path, capabilities_)) {
  capabilities_.repeatable = true;
}

RecordingDevice::~RecordingDevice() {
  try {
    if (journal_->has_calls()) finish();
  } catch (const std::exception& error) {
    log_warning("the recording is lost: {}", error.what());
  }
}

void RecordingDevice::finish() { journal_->finish(); }

const DeviceCapabilities& RecordingDevice::capabilities() const { return capabilities_; }

bool RecordingDevice::attach(const PackageDescription& package) {
  const auto in_place =
      journal_->call(call_text::attach(package), [&] { return inner().attach(package); });
  journal_->expect_weights(package);
  return in_place != 0;
}

GraphId RecordingDevice::load(const GraphDescription& graph) {
  return static_cast<GraphId>(
      journal_->call(call_text::load(graph), [&] { return inner().load(graph); }));
}

void RecordingDevice::write(DeviceAddress to, std::span<const std::byte> bytes) {
  journal_->write(inner(), to, bytes);
}

void RecordingDevice::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  const auto action = [&] { inner().read(from, bytes, stride); };
  journal_->call(call_text::read(from, bytes.size(), stride), action, bytes);
}

void RecordingDevice::copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) {
  journal_->call(call_text::copy(from, to, size), [&] { inner().copy(from, to, size); });
}

JobId RecordingDevice::submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) {
  return journal_->call(call_text::submit(graph, slot, csrs),
                        [&] { return inner().submit(graph, slot, csrs); });
}

void RecordingDevice::wait(JobId job, std::chrono::milliseconds timeout) {
  journal_->call(call_text::wait(job), [&] { inner().wait(job, timeout); });
}

void RecordingDevice::reset_row(std::uint32_t row) {
  journal_->call(call_text::reset_row(row), [&] { inner().reset_row(row); });
}

void RecordingDevice::reset() {
  journal_->call(call_text::kReset, [&] { inner().reset(); });
}

}  // namespace calrt
