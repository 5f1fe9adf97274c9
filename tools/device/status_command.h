#pragma once

#include <string>

#include "common/command_line.h"

namespace calrt::tools {

/// calrt-device status.
class StatusCommand {
 public:
  explicit StatusCommand(CommandLine& command_line);
  StatusCommand(const StatusCommand&) = delete;
  StatusCommand& operator=(const StatusCommand&) = delete;

  bool chosen() const { return options_.chosen(); }
  /// The exit status is 3 if the device is down.
  int run() const;

 private:
  const CommandLine& command_line_;
  Options options_;
  std::string uri_;
};

}  // namespace calrt::tools
