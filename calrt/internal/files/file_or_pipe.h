#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "files/input_file.h"
#include "files/piped_input.h"
#include "files/spool.h"

namespace calrt {

/// A file or a pipe, for a reader that mostly goes forward.
class FileOrPipe {
 public:
  /// "-" is stdin.
  explicit FileOrPipe(const std::filesystem::path& path);

  /// The next bytes, without using them up; fewer at the end.
  std::string peek(std::size_t count);
  /// Fills `bytes` with the next ones, and says how many there were: fewer only at the end.
  std::size_t read(std::span<std::byte> bytes);

  /// How many bytes are left, which a pipe does not tell before spool().
  std::optional<std::uint64_t> left() const;
  /// Takes in the rest of a pipe, but stops once it has more than `limit` bytes.
  void spool(std::uint64_t limit);
  /// Reads from `offset` bytes further on, within left(), and uses nothing up.
  void read_ahead(std::uint64_t offset, std::span<std::byte> bytes) const;

  bool is_pipe() const { return !file_; }
  void refuse_git_lfs_pointer() const {
    if (file_) file_->refuse_git_lfs_pointer();
  }

 private:
  std::size_t read_pipe(std::span<std::byte> bytes);

  std::optional<InputFile> file_;
  std::optional<PipedInput> pipe_;
  std::optional<Spool> spool_;
  std::string peeked_;          ///< Of a pipe.
  std::uint64_t position_ = 0;  ///< In the file or the spool.
};

}  // namespace calrt
