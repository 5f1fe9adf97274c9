#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace calrt::tools {

/// A new folder under TMPDIR, removed with the object.
class WorkFolder {
 public:
  WorkFolder();
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Runs a baseline program, without a shell and with its output sent to stderr. Io if it fails.
void run_baseline(std::vector<std::string> command);

}  // namespace calrt::tools
