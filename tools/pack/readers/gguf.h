#pragma once

#include <optional>
#include <variant>

#include "pack/readers/tensor_file.h"

namespace calrt::tools {

inline constexpr std::uint64_t kMaxGgufKeys = 65'536;
/// In all of a file's arrays together. Gemma 4's tokenizer has 1.3 million.
inline constexpr std::uint64_t kMaxGgufArrayValues = 4'000'000;

inline constexpr const char* kRopeTensor = "rope_freqs.weight";

/// The header of a GGUF file.
struct GgufFile {
  using Numbers = std::vector<double>;
  using Texts = std::vector<std::string>;
  /// A bool is 0 or 1. Of an array of arrays only the fact is kept.
  using Value = std::variant<std::monostate, std::uint64_t, double, std::string, Numbers, Texts>;

  std::filesystem::path path;
  std::map<std::string, Value, std::less<>> metadata;
  TensorTable tensors;
  /// The values of kRopeTensor, which are settings. Empty unless it is a short F32 vector.
  std::vector<float> rope_divisors;

  /// Each is empty if the key is absent, and throws BadInput if its value is of another kind.
  std::optional<std::uint32_t> integer(std::string_view key) const;
  std::optional<double> real(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;
  std::span<const double> numbers(std::string_view key) const;
  std::span<const std::string> texts(std::string_view key) const;

  /// Of the tensors in the file.
  std::uint32_t alignment() const;

  /// Throws "PATH: KEY: `problem`".
  [[noreturn]] void refuse(std::string_view key, std::string_view problem,
                           ErrorCode code = ErrorCode::BadInput) const;
};

/// Reads the header of a little-endian GGUF file of version 2 or 3, and none of its weights.
GgufFile parse_gguf(const ByteSource& source);

/// The same for a model that may be split. Given any part, the result has the first part's path and
/// metadata, and the tensors of all.
GgufFile read_gguf(const std::filesystem::path& path, const OpenFile& open = open_if_present);

}  // namespace calrt::tools
