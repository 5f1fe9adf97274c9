#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "calrt/llm/perplexity.h"
#include "common/command_line.h"
#include "common/device_options.h"
#include "common/package_options.h"

namespace calrt::tools {

/// calrt-bench DIR --perplexity FILE.
class PerplexityCommand {
 public:
  void add_to(Options& options);

  /// Prints the report, and returns the exit status.
  int run(const PackageOptions& package, DeviceOptions& device, bool as_json) const;

 private:
  std::filesystem::path text_;
  std::optional<std::filesystem::path> against_;
  std::string against_device_;
  std::filesystem::path tokenizer_folder_;
  std::optional<Token> bos_id_;
  PerplexityOptions options_;
};

}  // namespace calrt::tools
