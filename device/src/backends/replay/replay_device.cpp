#include "backends/replay/replay_device.h"

#include <algorithm>

#include "support/copy_bytes.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::size_t kMaxShownLineBytes = 400;

/// A call's first line, and the first line at which it parts from `other`.
std::string differing_part(std::string_view call, std::string_view other) {
  const std::vector<std::string_view> lines = split(call, '\n');
  const std::vector<std::string_view> other_lines = split(other, '\n');
  const auto line = std::ranges::mismatch(lines, other_lines).in1;
  const auto show = [](std::string_view text) {
    return printable(text.substr(0, kMaxShownLineBytes));
  };
  if (line == lines.begin()) return show(*line);
  return fmt::format("{} ... {}", show(lines[0]), line == lines.end() ? "(no more)" : show(*line));
}

}  // namespace

ReplayDevice::ReplayDevice(ByteSource source)
    : reader_(std::move(source)), capabilities_(reader_.capabilities()) {
  capabilities_.hardware = false;
  capabilities_.repeatable = true;
}

ReplayDevice::~ReplayDevice() {
  if (difference_ || played_ == 0 || played_ >= reader_.call_count()) return;
  log_warning("{}: the run made only {} of the {} recorded calls", reader_.name(), played_,
              reader_.call_count());
}

const std::optional<CallRecord>& ReplayDevice::upcoming() {
  if (difference_) throw Error(*difference_);
  if (!upcoming_) upcoming_ = reader_.next();
  return upcoming_;
}

std::uint64_t ReplayDevice::play(std::string_view call, std::span<std::byte> read) {
  if (weights_.size() > 0) match(weights_.take());
  const CallRecord record = match(call);
  if (record.data.size() != read.size()) {
    fail(ErrorCode::BadInput, "{}: call {} holds {} bytes for a read of {}; record the run again",
         reader_.name(), played_, record.data.size(), read.size());
  }
  copy_bytes(record.data, read.data());
  return record.result;
}

CallRecord ReplayDevice::match(std::string_view call) {
  const std::optional<CallRecord>& expected = upcoming();
  if (!expected || expected->call != call) {
    difference_.emplace(
        ErrorCode::DeviceRefused,
        fmt::format("{}: call {} differs from the recording: expected '{}', actual '{}'; use the "
                    "package, input, seed and options of the recorded run, or record it again",
                    reader_.name(), played_ + 1,
                    expected ? differing_part(expected->call, call) : "no further call",
                    differing_part(call, expected ? expected->call : std::string())));
    throw Error(*difference_);
  }
  CallRecord record = *std::exchange(upcoming_, std::nullopt);
  ++played_;
  if (record.error) throw Error(*record.error);
  return record;
}

// Weights are compared once they are all there, at the next call of another kind. A write that
// failed in the recording fails here once as many bytes have passed.
std::uint64_t ReplayDevice::write_weights(DeviceAddress to, std::span<const std::byte> bytes) {
  const std::optional<CallRecord>& expected = upcoming();
  weights_.add(to, bytes);
  if (!expected || expected->call != kWeightsCall || weights_.size() <= expected->result) return 0;
  weights_.take();
  return match(kWeightsCall).result;
}

}  // namespace calrt
