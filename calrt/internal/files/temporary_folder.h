#pragma once

#include <filesystem>
#include <string_view>

namespace calrt {

/// $TMPDIR, or /tmp. Absolute.
std::filesystem::path temporary_parent();

/// A new folder there that only this user can enter, named "`prefix`-" and six characters.
std::filesystem::path make_temporary_folder(std::string_view prefix);

/// Such a folder, which goes with the object.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(std::string_view prefix) : path_(make_temporary_folder(prefix)) {}
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  /// Absolute.
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace calrt
