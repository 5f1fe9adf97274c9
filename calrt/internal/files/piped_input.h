#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "files/descriptor.h"

namespace calrt {

/// Whether `path` is a pipe or a terminal, as /dev/stdin and a shell's <(command) usually are.
bool is_piped(const std::filesystem::path& path);

/// Such a path, or stdin for "-", read once from its start to its end.
class PipedInput {
 public:
  explicit PipedInput(const std::filesystem::path& path);

  /// Fills `bytes`, and returns how many there were: fewer only at the end.
  std::size_t read(std::span<std::byte> bytes);

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  Descriptor descriptor_;
  bool gave_any_ = false;
};

/// All that comes from such a path. LimitExceeded once that is over `max_bytes`.
std::string read_piped(const std::filesystem::path& path, std::uint64_t max_bytes);

}  // namespace calrt
