#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace calrt::test {

/// A temporary folder, removed with the object. Its name has a space and a non-ASCII letter, so
/// that every test also tests such paths.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view relative) const { return path_ / relative; }

  /// Writes a file below the folder, making its parents, and returns its path.
  std::filesystem::path write(std::string_view relative, std::string_view content) const;

  /// Copies a folder to `relative`, writable whatever the original was, and returns the copy.
  std::filesystem::path copy(const std::filesystem::path& folder, std::string_view relative) const;

 private:
  std::filesystem::path path_;
};

/// A file's exact bytes.
std::string read_file(const std::filesystem::path& path);

}  // namespace calrt::test
