#include "bindings/python/devices.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <thread>
#include <utility>

#include "bindings/python/fake_functions.h"
#include "bindings/python/interpreter.h"
#include "fake/fake_uri.h"
#include "runtime/fault_policy.h"
#include "support/fail.h"
#include "support/seconds.h"

namespace calrt::python {
namespace {

thread_local const DeviceTurn* current_turn = nullptr;

using Script = std::vector<std::pair<std::vector<Token>, std::vector<Token>>>;

void make_fake(Device* device, const nb::object& weak_owner,
               const std::map<std::string, std::string>& uri_options, const Script& script,
               const std::vector<std::string>& graphs, bool has_logits) {
  FakeOptions options = parse_fake_options({"fake", {uri_options.begin(), uri_options.end()}});
  for (const auto& [after, reply] : script) options.script.push_back({after, reply});
  // Empty until nothing can throw, since it may be dropped by a thread that lacks the GIL.
  const auto owner = graphs.empty() && !has_logits ? nullptr : std::make_shared<nb::object>();
  for (const std::string& name : graphs) options.graphs[name] = python_graph(owner);
  if (has_logits) options.logits = python_logits(owner);
  new (device) Device(std::make_shared<FakeDevice>(std::move(options)), owner);
  if (owner) *owner = weak_owner;
}

}  // namespace

Device::Device(std::shared_ptr<DeviceIo> io, std::shared_ptr<nb::object> owner)
    : opened_("device", std::make_shared<Opened>(Opened{std::move(io), {}})),
      capabilities_(this->io()->capabilities()),
      fake_(std::dynamic_pointer_cast<FakeDevice>(this->io())),
      owner_(std::move(owner)) {}

Device::~Device() {
  if (owner_) owner_->reset();
}

const FakeDevice& Device::fake() const {
  if (!fake_) fail(ErrorCode::InvalidArgument, "the {} device is no fake", capabilities_.name);
  return *fake_;
}

void Device::record(const std::filesystem::path& file) {
  Opened& opened = *opened_.open();
  opened.io = opened.recorder = std::make_shared<RecordingDevice>(opened.io, file);
}

void Device::close() {
  const std::shared_ptr<Opened> opened = opened_.close();
  if (!opened || !opened->recorder) return;
  without_gil([&] {
    const DeviceTurn turn(*opened->io);
    opened->recorder->finish();
  });
}

DeviceTurn::DeviceTurn(DeviceIo& device)
    : lock_(device.ownership().turn, std::defer_lock), outer_(current_turn) {
  for (const DeviceTurn* turn = outer_; turn != nullptr; turn = turn->outer_) {
    if (turn->lock_.mutex() != lock_.mutex()) continue;
    fail(ErrorCode::InvalidArgument,
         "the device is in the middle of the call that led here; use another device");
  }
  while (!lock_.try_lock()) {
    if (Waiting::current()->is_interrupted()) fail(ErrorCode::DeviceBusy, "the wait was given up");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  current_turn = this;
}

DeviceTurn::~DeviceTurn() { current_turn = outer_; }

std::chrono::milliseconds grace_of(const DeviceCapabilities& device) {
  return device.hardware ? kStopGrace : std::chrono::seconds(0);
}

void bind_devices(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Device>(module, "Device")
      .def(
          "__init__",
          [](Device* device, const std::string& uri) {
            new (device) Device(without_gil([&] { return open_device(uri); }));
          },
          "uri"_a)
      .def("__init__", make_fake, "weak_owner"_a, "options"_a, "script"_a, "graphs"_a,
           "has_logits"_a)
      .def_prop_ro(
          "name", [](const Device& device) { return device.capabilities().name; },
          "The back end that does the work, such as 'fake'.")
      .def_prop_ro(
          "is_hardware", [](const Device& device) { return device.capabilities().hardware; },
          "Whether jobs run on a real NPU.");
  module.def(
      "parse_uri",
      [](const std::string& text) {
        const DeviceUri uri = DeviceUri::parse(text);
        return std::pair(
            uri.name, std::map<std::string, std::string>(uri.options.begin(), uri.options.end()));
      },
      "uri"_a);
  module.def(
      "record_device",
      [](Device& device, const std::filesystem::path& file) { device.record(file); }, "device"_a,
      "file"_a);
  module.def(
      "close_device", [](Device& device) { device.close(); }, "device"_a);
  module.def(
      "fake_job_count", [](const Device& device) { return device.fake().job_count(); }, "device"_a);
  module.def(
      "fake_busy_seconds",
      [](const Device& device) { return to_seconds(device.fake().busy_time()); }, "device"_a);
  module.def(
      "default_uri",
      [](const Calbin& package) {
        return without_gil([&] { return DeviceRegistry::builtin().default_uri(package); });
      },
      "package"_a);
}

}  // namespace calrt::python
