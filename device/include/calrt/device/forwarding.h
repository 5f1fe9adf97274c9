#pragma once

#include <memory>
#include <utility>

#include "calrt/device_io.h"
#include "calrt/error.h"

namespace calrt {

/// Passes every call on to another device. A wrapper overrides the calls that it cares about, and
/// so keeps working when DeviceIo gains one.
class ForwardingDevice : public DeviceIo {
 public:
  /// InvalidArgument if `device` is null.
  explicit ForwardingDevice(std::shared_ptr<DeviceIo> device) : device_(std::move(device)) {
    if (!device_) throw Error(ErrorCode::InvalidArgument, "there is no device; open one first");
  }

  const DeviceCapabilities& capabilities() const override { return device_->capabilities(); }
  bool attach(const PackageDescription& package) override { return device_->attach(package); }
  GraphId load(const GraphDescription& graph) override { return device_->load(graph); }
  void write(DeviceAddress to, std::span<const std::byte> bytes) override {
    device_->write(to, bytes);
  }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride = {}) override {
    device_->read(from, bytes, stride);
  }
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) override {
    device_->copy(from, to, size);
  }
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override {
    return device_->submit(graph, slot, csrs);
  }
  void wait(JobId job, std::chrono::milliseconds timeout) override { device_->wait(job, timeout); }
  void reset_row(std::uint32_t row) override { device_->reset_row(row); }
  void reset() override { device_->reset(); }
  void expect_greedy(std::uint32_t tokens) override { device_->expect_greedy(tokens); }
  std::optional<JobTiming> job_timing(std::chrono::milliseconds timeout) override {
    return device_->job_timing(timeout);
  }
  DeviceOwnership& ownership() override { return device_->ownership(); }

 protected:
  DeviceIo& inner() const { return *device_; }

 private:
  std::shared_ptr<DeviceIo> device_;
};

}  // namespace calrt
