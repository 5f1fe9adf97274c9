#include "backends/plugin/plugin_device.h"

#include <algorithm>
#include <cstring>

#include "backends/plugin/plugin_views.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

ErrorCode code_of_status(calrt_plugin_status status) {
  switch (status) {
    case CALRT_PLUGIN_BAD_OPTION:
      return ErrorCode::Usage;
    case CALRT_PLUGIN_UNSUPPORTED:
      return ErrorCode::Unsupported;
    case CALRT_PLUGIN_UNAVAILABLE:
      return ErrorCode::DeviceUnavailable;
    case CALRT_PLUGIN_BUSY:
      return ErrorCode::DeviceBusy;
    case CALRT_PLUGIN_REFUSED:
      return ErrorCode::DeviceRefused;
    case CALRT_PLUGIN_FAILED:
      return ErrorCode::DeviceFailed;
    case CALRT_PLUGIN_TIMEOUT:
      return ErrorCode::DeviceTimeout;
    default:
      return ErrorCode::DeviceLost;
  }
}

calrt_plugin_address plugin_address(DeviceAddress where) { return {where.chip, where.address}; }

}  // namespace

template <typename Function, typename... Args>
void PluginDevice::call(std::string_view name, Function function, Args... args) {
  calrt_plugin_error error{};
  const calrt_plugin_status status = function(args..., &error);
  if (status == CALRT_PLUGIN_OK) return;
  const std::string_view message(error.message, ::strnlen(error.message, sizeof(error.message)));
  fail(code_of_status(status), "plugin {}: {}: {}", capabilities_.name, name,
       message.empty() ? fmt::format("status {}, with no message", status) : printable(message));
}

void PluginDevice::require(bool holds, std::string_view problem) const {
  if (!holds) fail(ErrorCode::DeviceRefused, "plugin {}: {}", capabilities_.name, problem);
}

PluginDevice::PluginDevice(const calrt_plugin& table, const DeviceUri& uri) : table_(table) {
  capabilities_.name = printable(table.name);
  std::vector<calrt_plugin_option> options;
  for (const auto& [name, value] : uri.options) {
    if (name != "path") options.push_back({name.c_str(), value.c_str()});
  }
  std::uint32_t bits = 0;
  call("open", table_.open, options.data(), options.size(), &device_, &bits);
  capabilities_.hardware = (bits & CALRT_PLUGIN_HARDWARE) != 0;
  capabilities_.keeps_kv = (bits & CALRT_PLUGIN_KEEPS_KV) != 0;
  capabilities_.keeps_weights = (bits & CALRT_PLUGIN_KEEPS_WEIGHTS) != 0;
  capabilities_.strided_read = table.read_strided != nullptr;
  capabilities_.copy = table.copy != nullptr;
}

PluginDevice::~PluginDevice() { table_.close(device_); }

bool PluginDevice::attach(const PackageDescription& package) {
  graphs_ = 0;
  jobs_ = 0;
  const PluginPackageView view(package);
  std::uint32_t in_place = 0;
  call("attach", table_.attach, device_, &view.package, &in_place);
  return in_place != 0;
}

GraphId PluginDevice::load(const GraphDescription& graph) {
  const PluginGraphView view(graph);
  call("load", table_.load, device_, graphs_, &view.graph);
  return graphs_++;
}

void PluginDevice::write(DeviceAddress to, std::span<const std::byte> bytes) {
  call("write", table_.write, device_, plugin_address(to), bytes.data(), bytes.size());
}

void PluginDevice::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  if (stride.is_contiguous()) {
    call("read", table_.read, device_, plugin_address(from), bytes.data(), bytes.size());
    return;
  }
  require(capabilities_.strided_read, "it has no strided reads; see its capabilities");
  require(stride.run > 0 && stride.run < stride.step, "a stride's run must be from 1 to its step");
  call("read_strided", table_.read_strided, device_, plugin_address(from), bytes.data(),
       bytes.size(), stride.run, stride.step);
}

void PluginDevice::copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) {
  require(capabilities_.copy, "it cannot copy; see its capabilities");
  call("copy", table_.copy, device_, plugin_address(from), plugin_address(to), size);
}

JobId PluginDevice::submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) {
  require(graph < graphs_, "a job is on a graph that is not loaded; load() it first");
  csrs_.clear();
  for (const CsrValue& csr : csrs) csrs_.push_back({csr.offset, csr.value});
  call("submit", table_.submit, device_, jobs_ + 1, graph, static_cast<std::uint32_t>(slot),
       csrs_.data(), csrs_.size());
  return ++jobs_;
}

void PluginDevice::wait(JobId job, std::chrono::milliseconds timeout) {
  require(job >= 1 && job <= jobs_, "a wait is for a job that was never submitted");
  call("wait", table_.wait, device_, job,
       static_cast<std::uint64_t>(std::max(timeout, {}).count()));
}

void PluginDevice::reset_row(std::uint32_t row) {
  call("reset_row", table_.reset_row, device_, row);
}

void PluginDevice::reset() {
  graphs_ = 0;
  jobs_ = 0;
  call("reset", table_.reset, device_);
}

}  // namespace calrt
