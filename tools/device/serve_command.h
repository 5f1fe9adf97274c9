#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "common/command_line.h"

namespace calrt::tools {

/// calrt-device serve.
class ServeCommand {
 public:
  explicit ServeCommand(CommandLine& command_line);
  ServeCommand(const ServeCommand&) = delete;
  ServeCommand& operator=(const ServeCommand&) = delete;

  bool chosen() const { return options_.chosen(); }

  /// Serves until SIGINT or SIGTERM, and returns the exit status.
  int run();

 private:
  const CommandLine& command_line_;
  Options options_;
  std::filesystem::path config_;
  std::string device_;
  std::optional<std::filesystem::path> socket_;
  std::optional<std::filesystem::perms> socket_mode_;
  std::optional<std::filesystem::path> gadget_;
};

}  // namespace calrt::tools
