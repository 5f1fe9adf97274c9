#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "calrt/error.h"
#include "files/descriptor.h"

namespace calrt {

/// A broken link counts, so that reading it says what is wrong.
inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

/// A regular file, open for reading. Every failure is an Error that names the path.
class InputFile {
 public:
  /// Refuses a folder, a FIFO or a device without blocking. Errors have the code `blame`.
  explicit InputFile(const std::filesystem::path& path, ErrorCode blame = ErrorCode::BadInput);

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_.get(); }
  /// The size when the file was opened.
  std::uint64_t size() const { return size_; }

  /// Fills `bytes`, or throws if the file ends first.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes) const;

  /// The whole file. LimitExceeded, before allocating, if it has more than `max_bytes`.
  std::vector<std::byte> read_all(std::uint64_t max_bytes) const;

  /// Whether this is the stub that Git LFS leaves in place of a file it has not fetched.
  bool is_git_lfs_pointer() const;
  void refuse_git_lfs_pointer() const;

 private:
  std::filesystem::path path_;
  ErrorCode blame_;
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
};

/// A text file as an editor saved it, as UTF-8 with "\n" line ends: a byte-order mark is dropped,
/// UTF-16 is converted, and CRLF and CR become LF. Other bytes are not validated.
std::string read_text_file(const std::filesystem::path& path, std::uint64_t max_bytes,
                           ErrorCode blame = ErrorCode::BadInput);

/// The same clean-up for bytes already in memory.
std::string decode_text(std::string_view bytes);

}  // namespace calrt
