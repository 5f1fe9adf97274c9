#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "files/descriptor.h"

namespace calrt {

/// What a finished file must outlast. Waiting for the disk takes milliseconds for each file.
enum class Outlast { PowerLoss, ThisProcess };

/// A file that appears whole or not at all: it is written beside `path`, and takes its place on
/// commit(). Until then it has no name, so that a kill leaves nothing, or a hidden one where the
/// file system needs that. A link is written through. A pipe, a device and the file behind stdout
/// or stderr are written directly, and "-" is stdout.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes what was written, unless it was committed.
  ~OutputFile();

  /// Appends. Nothing is buffered, so pass large pieces.
  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  void commit(Outlast outlast = Outlast::PowerLoss);

 private:
  void open_replacement(mode_t mode);
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor descriptor_;
  bool awaits_commit_ = false;
};

/// Writes a whole file through an OutputFile.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes,
                Outlast outlast = Outlast::PowerLoss);
void write_file(const std::filesystem::path& path, std::string_view text,
                Outlast outlast = Outlast::PowerLoss);

/// Where a chain of links ends, whether or not a file is there yet.
std::filesystem::path through_links(std::filesystem::path path);

/// Makes a folder and its parents, if they are missing.
void make_folder(const std::filesystem::path& path);

}  // namespace calrt
