#pragma once

#include <optional>
#include <variant>

#include "pack/tensor_file.h"

namespace calrt::tools {

inline constexpr std::uint64_t kMaxGgufKeys = 65'536;

/// The header of a GGUF file.
struct GgufFile {
  /// Of an array only the fact is kept: no setting that can be packed is one. A bool is 0 or 1.
  struct Array {};
  using Value = std::variant<Array, std::uint64_t, double, std::string>;

  std::filesystem::path path;
  std::map<std::string, Value, std::less<>> metadata;
  TensorTable tensors;

  /// Each is empty if the key is absent, and throws BadInput if its value is of another kind.
  std::optional<std::uint32_t> integer(std::string_view key) const;
  std::optional<double> real(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;

  /// Throws "PATH: KEY: `problem`".
  [[noreturn]] void refuse(std::string_view key, std::string_view problem,
                           ErrorCode code = ErrorCode::BadInput) const;
};

/// Reads the header of a little-endian GGUF file of version 2 or 3, and none of its data.
GgufFile parse_gguf(const ByteSource& source);

}  // namespace calrt::tools
