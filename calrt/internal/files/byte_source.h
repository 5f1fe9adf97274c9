#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

#include "calrt/error.h"

namespace calrt {

/// A file's bytes, or the same in memory.
struct ByteSource {
  std::filesystem::path path;
  std::uint64_t size = 0;
  /// Fills the bytes, which must lie within `size`.
  std::function<void(std::uint64_t offset, std::span<std::byte> bytes)> read_at;

  /// Refuses a Git LFS pointer.
  static ByteSource open(const std::filesystem::path& path);
  /// `bytes` must outlive the result.
  static ByteSource in_memory(std::span<const std::byte> bytes, std::filesystem::path name);

  /// Throws "PATH: `problem`" for a downloaded file that breaks its format.
  [[noreturn]] void damaged(std::string_view problem, ErrorCode code = ErrorCode::BadInput) const;
};

}  // namespace calrt
