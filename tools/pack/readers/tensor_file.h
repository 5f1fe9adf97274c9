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

#include "files/byte_source.h"
#include "json/json.h"

// What the formats of weight files have in common.
namespace calrt::tools {

/// Of a file's header, which in GGUF holds the vocabulary too. safetensors sets the same limit.
inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
/// Of a whole model.
inline constexpr std::uint64_t kMaxTensors = 65'536;

/// Gives nothing for a file that does not exist.
using OpenFile = std::function<std::optional<ByteSource>(const std::filesystem::path&)>;
std::optional<ByteSource> open_if_present(const std::filesystem::path& path);

struct SourceTensor {
  std::filesystem::path file;
  std::string type;                  ///< As its format spells it.
  std::vector<std::uint64_t> shape;  ///< The outermost dimension first.
  std::uint64_t offset = 0;          ///< From the start of the file.
  /// If not empty, the tensor is these bytes again and again, and none of the file's.
  std::vector<std::byte> pattern;
  /// Set where the file states only a tensor's bytes. `type` is then that of 16-bit values, if
  /// known.
  std::optional<std::uint64_t> bare_size;
};

using TensorTable = std::map<std::string, SourceTensor, std::less<>>;

/// Gives a tensor of which only the size is known this shape, and the type that then fills it.
SourceTensor with_shape(std::string_view name, SourceTensor tensor,
                        std::vector<std::uint64_t> shape);

/// Adds the tensors of another of a model's files. None may be there already.
void add_tensors(TensorTable& tensors, TensorTable more);

/// Checks that each tensor of a type that can be packed lies inside the file, apart from the
/// others. A package is then never much larger than its source, whatever a header claims.
void check_extents(const TensorTable& tensors, const ByteSource& source);

/// The bytes of a tensor; empty if its type cannot be packed. BadInput if no file could hold them.
std::optional<std::uint64_t> byte_size_of(std::string_view name, const SourceTensor& tensor,
                                          const ByteSource& source);

/// Checks that a tensor of a type that can be packed takes that many bytes.
void check_byte_size(std::string_view name, const SourceTensor& tensor, std::uint64_t bytes,
                     const ByteSource& source);

std::vector<std::uint64_t> read_shape(const JsonField& dimensions);

}  // namespace calrt::tools
