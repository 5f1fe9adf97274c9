#pragma once

#include "calrt/device/plugin.h"
#include "calrt/device/registry.h"

namespace calrt {

/// A plugin's device behind DeviceIo.
class PluginDevice : public DeviceIo {
 public:
  /// Opens it with `uri`'s options but `path`. `table` has passed check_plugin_table().
  PluginDevice(const calrt_plugin& table, const DeviceUri& uri);
  ~PluginDevice() override;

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
  /// Calls a function of the table, and throws what it reports.
  template <typename Function, typename... Args>
  void call(std::string_view name, Function function, Args... args);
  void require(bool holds, std::string_view problem) const;

  calrt_plugin table_;
  calrt_plugin_device* device_ = nullptr;
  DeviceCapabilities capabilities_;
  GraphId graphs_ = 0;
  JobId jobs_ = 0;
  std::vector<calrt_plugin_csr_value> csrs_;
};

}  // namespace calrt
