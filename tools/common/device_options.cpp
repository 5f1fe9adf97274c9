#include "common/device_options.h"

#include <cstdlib>

#include "calrt/device/registry.h"
#include "common/progress_bar.h"
#include "text/text.h"

namespace calrt::tools {

void DeviceOptions::add_to(Options& options, bool with_device) {
  if (with_device) {
    options.text("--device", "URI", uri_,
                 "NAME[:option=value,...], such as fake; calrt-device list shows them all");
  }
  options.value(
      "--timeout", "SECONDS",
      "The longest that one job may take (default 60; on dort, more for large weights)",
      [this](const std::string& given) {
        const std::chrono::duration<double> seconds(Options::read_real(given, 0.001, 1e6));
        runtime_.job_timeout = std::chrono::round<std::chrono::milliseconds>(seconds);
        runtime_.fixed_timeout = true;
      });
  options.choice<ParameterMode>("--parameter-mode", runtime_.parameter_mode,
                                "How weights are read (default stream)",
                                {{"stream", ParameterMode::Stream},
                                 {"mmap", ParameterMode::Mmap},
                                 {"preload", ParameterMode::Preload}});
  options.choice<bool>("--fingerprint", runtime_.fingerprint_content,
                       "How a resident device tells payload files apart (default identity)",
                       {{"identity", false}, {"content", true}});
  options.text("--trace", "FILE", trace_file_,
               "Write a Chrome/Perfetto trace; CALRT_TRACE=FILE does the same");
}

std::shared_ptr<DeviceIo> DeviceOptions::open(const Calbin& package) const {
  return open_device_for(package, uri_);
}

void DeviceOptions::list_paths(PathUses& paths) const {
  list_paths(uri_, paths);
  const char* traced = std::getenv("CALRT_TRACE");
  if (trace_file_.empty() && traced != nullptr) paths.writes("CALRT_TRACE", traced);
  paths.writes("--trace", trace_file_);
}

void DeviceOptions::list_paths(const std::string& uri, PathUses& paths) {
  const std::string chosen = uri.empty() ? device_from_environment().value_or("") : uri;
  if (trim(chosen).empty()) return;
  const DeviceUri device = DeviceUri::parse(chosen);
  for (const char* option : {"path", "program", "lock"}) {
    paths.reads("the device " + device.name, device.text(option).value_or(""));
  }
}

RuntimeOptions DeviceOptions::runtime_options() {
  if (!runtime_.trace) {
    runtime_.trace =
        trace_file_.empty() ? Trace::from_environment() : std::make_shared<Trace>(trace_file_);
  }
  runtime_.progress = progress_bar("Deploying");
  return runtime_;
}

void DeviceOptions::finish_trace() const {
  if (runtime_.trace) runtime_.trace->finish();
}

}  // namespace calrt::tools
