#pragma once

#include <filesystem>
#include <string_view>

namespace calrt {

/// A new folder below $TMPDIR that only this user can enter. It goes with the object.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(std::string_view prefix);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  /// Absolute.
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace calrt
