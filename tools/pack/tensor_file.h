#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calrt/error.h"

// What safetensors and GGUF files have in common.
namespace calrt::tools {

/// Of a file's header, which in GGUF holds the vocabulary too. safetensors sets the same limit.
inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
/// Of a whole model.
inline constexpr std::uint64_t kMaxTensors = 65'536;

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

  /// Throws "PATH: `problem`" for a file that breaks its format.
  [[noreturn]] void damaged(std::string_view problem, ErrorCode code = ErrorCode::BadInput) const;
};

struct SourceTensor {
  std::filesystem::path file;
  std::string type;                  ///< As its format spells it.
  std::vector<std::uint64_t> shape;  ///< The outermost dimension first.
  std::uint64_t offset = 0;          ///< From the start of the file.
};

using TensorTable = std::map<std::string, SourceTensor, std::less<>>;

/// Checks that each tensor of a type that can be packed lies inside the file, apart from the
/// others. A package is then never much larger than its source, whatever a header claims.
void check_extents(const TensorTable& tensors, const ByteSource& source);

/// The bytes of a tensor; empty if its type cannot be packed. BadInput if no file could hold them.
std::optional<std::uint64_t> byte_size_of(std::string_view name, const SourceTensor& tensor,
                                          const ByteSource& source);

}  // namespace calrt::tools
