#pragma once

#include <functional>

#include "calrt/device/fake.h"

namespace calrt::test {

/// The fake, with any of its calls replaced by a faulty one.
struct BrokenDevice : ForwardingDevice {
  using Bytes = std::span<const std::byte>;
  using Buffer = std::span<std::byte>;
  using Csrs = std::span<const CsrValue>;

  explicit BrokenDevice(FakeOptions options = {})
      : ForwardingDevice(std::make_shared<FakeDevice>(std::move(options))) {}

  const DeviceCapabilities& capabilities() const override { return claims; }
  bool attach(const PackageDescription& package) override {
    graphs.clear();
    return on_attach ? on_attach(package) : fake.attach(package);
  }
  GraphId load(const GraphDescription& graph) override {
    graphs.push_back(graph);
    return on_load ? on_load(graph) : fake.load(graph);
  }
  void write(DeviceAddress to, Bytes bytes) override {
    on_write ? on_write(to, bytes) : fake.write(to, bytes);
  }
  void read(DeviceAddress from, Buffer bytes, Stride stride = {}) override {
    on_read ? on_read(from, bytes, stride) : fake.read(from, bytes, stride);
  }
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) override {
    on_copy ? on_copy(from, to, size) : fake.copy(from, to, size);
  }
  JobId submit(GraphId graph, Slot slot, Csrs csrs) override {
    return on_submit ? on_submit(graph, slot, csrs) : fake.submit(graph, slot, csrs);
  }
  void wait(JobId job, std::chrono::milliseconds timeout) override {
    on_wait ? on_wait(job) : fake.wait(job, timeout);
  }
  void reset_row(std::uint32_t row) override {
    on_reset_row ? on_reset_row(row) : fake.reset_row(row);
  }
  void reset() override { on_reset ? on_reset() : fake.reset(); }

  FakeDevice& fake = static_cast<FakeDevice&>(inner());
  DeviceCapabilities claims = fake.capabilities();
  std::vector<GraphDescription> graphs;

  std::function<bool(const PackageDescription&)> on_attach;
  std::function<GraphId(GraphDescription)> on_load;
  std::function<void(DeviceAddress, Bytes)> on_write;
  std::function<void(DeviceAddress, Buffer, Stride)> on_read;
  std::function<void(DeviceAddress, DeviceAddress, std::uint64_t)> on_copy;
  std::function<JobId(GraphId, Slot, Csrs)> on_submit;
  std::function<void(JobId)> on_wait;
  std::function<void(std::uint32_t)> on_reset_row;
  std::function<void()> on_reset;
};

}  // namespace calrt::test
