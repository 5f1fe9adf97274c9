#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "calrt/device/conformance.h"
#include "common/command_line.h"
#include "common/package_options.h"

namespace calrt::tools {

/// calrt-device check.
class CheckCommand {
 public:
  explicit CheckCommand(CommandLine& command_line);
  CheckCommand(const CheckCommand&) = delete;
  CheckCommand& operator=(const CheckCommand&) = delete;

  bool chosen() const { return options_.chosen(); }
  /// The exit status is 3 if a check failed.
  int run() const;

 private:
  const CommandLine& command_line_;
  Options options_;
  std::string uri_;
  PackageOptions package_;
  ConformanceOptions suite_;
  std::optional<std::filesystem::path> record_;
};

}  // namespace calrt::tools
