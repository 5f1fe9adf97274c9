#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "calrt/device_io.h"

namespace calrt::test {

/// Accepts every call and computes nothing, so that a test sees only what the link does. A byte of
/// its memory reads as a function of its address.
class PlainDevice final : public DeviceIo {
 public:
  static std::byte byte_at(std::uint64_t address) { return std::byte(address % 251); }

  DeviceCapabilities can{.name = "plain"};
  /// Called first with each call's name. It may throw or take its time.
  std::function<void(std::string_view)> before;
  bool logs = true;

  /// The calls since the last time this was asked, such as "attach write load".
  std::string take_log() {
    const std::lock_guard lock(mutex_);
    return std::exchange(log_, {});
  }

  const DeviceCapabilities& capabilities() const override { return can; }
  bool attach(const PackageDescription& /*package*/) override {
    note("attach");
    graphs_ = 0;
    jobs_ = 0;
    return false;
  }
  GraphId load(const GraphDescription& /*graph*/) override {
    note("load");
    return graphs_++;
  }
  void write(DeviceAddress /*to*/, std::span<const std::byte> /*bytes*/) override { note("write"); }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    note(stride.is_contiguous() ? "read" : "strided_read");
    for (std::uint64_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = byte_at(from.address + offset_of(i, stride));
    }
  }
  void copy(DeviceAddress /*from*/, DeviceAddress /*to*/, std::uint64_t /*size*/) override {
    note("copy");
  }
  JobId submit(GraphId graph, Slot /*slot*/, std::span<const CsrValue> /*csrs*/) override {
    note("submit", graph);
    return ++jobs_;
  }
  void wait(JobId job, std::chrono::milliseconds /*timeout*/) override { note("wait", job); }
  void reset_row(std::uint32_t row) override { note("reset_row", row); }
  void reset() override { note("reset"); }

  static std::uint64_t offset_of(std::uint64_t index, Stride stride) {
    return stride.is_contiguous() ? index : index / stride.run * stride.step + index % stride.run;
  }

 private:
  void note(std::string_view call, std::optional<std::uint64_t> argument = {}) {
    if (before) before(call);
    if (!logs) return;
    const std::lock_guard lock(mutex_);
    if (!log_.empty()) log_ += ' ';
    log_ += call;
    if (argument) log_ += ':' + std::to_string(*argument);
  }

  std::mutex mutex_;
  std::string log_;
  GraphId graphs_ = 0;
  JobId jobs_ = 0;
};

}  // namespace calrt::test
