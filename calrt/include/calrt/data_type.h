#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace calrt {

static_assert(std::endian::native == std::endian::little,
              "tensors are little-endian and are passed to the device as they are");

/// A token id.
using Token = std::uint32_t;

/// The element type of a tensor. `TokenId` is the manifest's `token`, a 32-bit word.
enum class DataType : std::uint8_t {
  Unknown,
  Bf16,
  F16,
  F32,
  I8,
  U8,
  I16,
  U16,
  I32,
  U32,
  I64,
  U64,
  TokenId,
};

/// Reads any usual spelling in any letter case ("bf16", "Float32", "s32"); otherwise Unknown.
DataType parse_data_type(std::string_view spelling);

/// The canonical spelling: "bf16", "f32", "uint32", "token" and so on.
std::string_view to_string(DataType type);

/// Bytes in one element; 0 for Unknown.
std::size_t element_size(DataType type);

/// The high half of an f32.
struct Bf16 {
  std::uint16_t bits = 0;

  /// Rounds to nearest, ties to even. A NaN stays a NaN.
  static constexpr Bf16 from_float(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    if ((word & 0x7FFFFFFFU) > 0x7F800000U) {
      return {static_cast<std::uint16_t>((word >> 16) | 0x40U)};
    }
    return {static_cast<std::uint16_t>((word + 0x7FFFU + ((word >> 16) & 1U)) >> 16)};
  }

  constexpr float to_float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

}  // namespace calrt
