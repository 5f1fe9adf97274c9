#pragma once

#include <filesystem>

#include "common/command_line.h"

namespace calrt::tools {

/// calrt-device list.
class ListCommand {
 public:
  explicit ListCommand(CommandLine& command_line);
  ListCommand(const ListCommand&) = delete;
  ListCommand& operator=(const ListCommand&) = delete;

  bool chosen() const { return options_.chosen(); }
  int run() const;

 private:
  const CommandLine& command_line_;
  Options options_;
  std::filesystem::path sysfs_ = "/sys";
};

}  // namespace calrt::tools
