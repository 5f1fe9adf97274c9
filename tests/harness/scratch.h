#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "files/temporary_folder.h"

namespace calrt::test {

/// A temporary folder, removed with the object. Its name has a space and a non-ASCII letter, so
/// that every test also tests such paths.
class Scratch : public TemporaryFolder {
 public:
  Scratch() : TemporaryFolder("calrt tést") {}

  std::filesystem::path operator/(std::string_view relative) const { return path() / relative; }

  /// Writes a file below the folder, making its parents, and returns its path.
  std::filesystem::path write(std::string_view relative, std::string_view content) const;

  /// Copies a folder to `relative`, writable whatever the original was, and returns the copy.
  std::filesystem::path copy(const std::filesystem::path& folder, std::string_view relative) const;
};

/// A file's exact bytes.
std::string read_file(const std::filesystem::path& path);

}  // namespace calrt::test
