#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "calrt/runtime.h"
#include "common/command_line.h"
#include "common/path_uses.h"

namespace calrt::tools {

/// The options for running on a device: --timeout, --parameter-mode, --fingerprint and --trace.
class DeviceOptions {
 public:
  /// Adds --device too, unless the program has its own.
  void add_to(Options& options, bool with_device = true);

  /// --device; empty for the default.
  const std::string& uri() const { return uri_; }

  /// Opens --device, or the package's default device.
  std::shared_ptr<DeviceIo> open(const Calbin& package) const;

  /// Adds the trace, and the files that --device names.
  void list_paths(PathUses& paths) const;
  static void list_paths(const std::string& uri, PathUses& paths);

  /// With a progress bar, and the trace, which the first call starts.
  RuntimeOptions runtime_options();

  /// Puts the trace file in place, if there is one.
  void finish_trace() const;

 private:
  std::string uri_;
  std::filesystem::path trace_file_;
  RuntimeOptions runtime_;
};

}  // namespace calrt::tools
