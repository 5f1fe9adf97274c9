#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

#include "files/file_or_pipe.h"

namespace calrt {

/// Reads a text of any length in pieces, which join to what read_text_file() would give. The path
/// may also be a pipe, or "-" for stdin.
class TextReader {
 public:
  /// `piece_bytes` is even, and at least 4.
  explicit TextReader(const std::filesystem::path& path, std::size_t piece_bytes = 64 << 10);

  /// What a message calls it.
  const std::string& name() const { return name_; }
  /// Whether another reader of the path would get the same text.
  bool can_be_read_again() const { return !source_.is_pipe(); }

  /// Whole characters; empty only at the end. BadInput, with the line, for what is not text.
  std::string next();

 private:
  void read_more();
  std::size_t unfinished_bytes() const;
  void check(const std::string& piece);

  std::string name_;
  std::size_t piece_bytes_;
  FileOrPipe source_;
  bool has_ended_ = false;
  std::string mark_;  ///< The encoding's byte-order mark, whether or not the text has it.
  std::string held_;
  std::uint64_t line_ = 1;
};

}  // namespace calrt
