#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/numbers.h"

// The header of NumPy's .npy format, versions 1 to 3.
namespace calrt {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::size_t kMaxNpyHeaderBytes = 64 << 10;

struct NpyHeader {
  NumberType type = NumberType::U8;
  /// The file says only "two bytes each", which is how NumPy saves ml_dtypes' bfloat16.
  bool is_opaque = false;
  bool is_big_endian = false;
  bool is_fortran_order = false;
  std::vector<std::uint64_t> shape;
  std::uint64_t data_bytes = 0;
};

/// Reads what follows the magic bytes. `next` gives that many more bytes of the file, or throws.
/// BadInput for a header that is malformed, and Unsupported for an array that is not of numbers.
NpyHeader read_npy_header(const std::function<std::string(std::size_t)>& next);

/// All that comes before the elements, which are little-endian and in row-major order. NumPy has no
/// bf16.
std::string format_npy_header(NumberType type, std::span<const std::uint64_t> shape);

}  // namespace calrt
