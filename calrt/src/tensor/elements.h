#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstring>
#include <limits>

#include "tensor/numbers.h"

// One C++ type for each NumberType, and what conversion and comparison ask of an element.
namespace calrt {

/// A float of 16 bits with this many of them in its fraction: 7 is bf16, and 10 is f16.
template <int kFractionBits>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = 0x8000 - kOne;

  std::uint16_t bits;

  /// Rounds once. Going through a float would round twice, and miss by one next to a tie.
  static ShortFloat nearest(double value) {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    int magnitude = std::isnan(value) ? kInfinity + kOne / 2 : kInfinity;
    if (std::fabs(value) < std::ldexp(2.0, kBias)) {
      const int exponent = std::max(std::ilogb(value), 1 - kBias);
      // A carry out of the fraction raises the exponent, at most to that of infinity.
      const double steps = std::nearbyint(std::ldexp(std::fabs(value), kFractionBits - exponent));
      magnitude = (exponent + kBias - 1) * kOne + static_cast<int>(steps);
    }
    return {static_cast<std::uint16_t>(sign | magnitude)};
  }

  explicit operator double() const {
    if constexpr (kFractionBits == 7) return Bf16{bits}.to_float();
    const int magnitude = bits & 0x7FFF;
    const int exponent = std::max(magnitude / kOne, 1);
    double value = std::ldexp(magnitude - (exponent - 1) * kOne, exponent - kBias - kFractionBits);
    if (magnitude == kInfinity) value = std::numeric_limits<double>::infinity();
    if (magnitude > kInfinity) value = std::numeric_limits<double>::quiet_NaN();
    return bits == magnitude ? value : -value;
  }
};

/// Calls `visit` with a value of the C++ type.
template <typename Visit>
auto with_element_type(NumberType type, Visit visit) {
  switch (type) {
    // clang-format off
    case NumberType::Bf16: return visit(ShortFloat<7>{});
    case NumberType::F16: return visit(ShortFloat<10>{});
    case NumberType::F32: return visit(float{});
    case NumberType::F64: return visit(double{});
    case NumberType::I8: return visit(std::int8_t{});
    case NumberType::I16: return visit(std::int16_t{});
    case NumberType::U16: return visit(std::uint16_t{});
    case NumberType::I32: return visit(std::int32_t{});
    case NumberType::U32: return visit(std::uint32_t{});
    case NumberType::I64: return visit(std::int64_t{});
    case NumberType::U64: return visit(std::uint64_t{});
    case NumberType::U8: break;
      // clang-format on
  }
  return visit(std::uint8_t{});
}

template <typename Element>
Element element_at(std::span<const std::byte> bytes, std::size_t index) {
  Element element;
  std::memcpy(&element, bytes.data() + index * sizeof element, sizeof element);
  return element;
}

/// An element's place among all values of its type, so that neighbours are 1 apart. Both zeros have
/// one place.
template <typename Element>
std::uint64_t rank_of(Element element) {
  constexpr std::uint64_t kMiddle = std::uint64_t{1} << 63;
  if constexpr (std::unsigned_integral<Element>) {
    return element;
  } else if constexpr (std::integral<Element>) {
    return kMiddle + static_cast<std::uint64_t>(std::int64_t{element});
  } else {
    constexpr std::uint64_t kSign = std::uint64_t{1} << (8 * sizeof element - 1);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &element, sizeof element);
    return bits >= kSign ? kMiddle - (bits - kSign) : kMiddle + bits;
  }
}

}  // namespace calrt
