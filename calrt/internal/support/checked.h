#pragma once

#include <cstdint>
#include <optional>
#include <span>

// Arithmetic on numbers that came from a file or a peer. Each result is empty on overflow.
namespace calrt {

inline std::optional<std::uint64_t> checked_add(std::uint64_t a, std::uint64_t b) {
  std::uint64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return std::nullopt;
  return sum;
}

inline std::optional<std::uint64_t> checked_multiply(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return std::nullopt;
  return product;
}

/// `first` times every factor: with an element size and a shape, a tensor's bytes.
inline std::optional<std::uint64_t> checked_product(std::uint64_t first,
                                                    std::span<const std::uint64_t> factors) {
  std::optional<std::uint64_t> product = first;
  for (const std::uint64_t factor : factors) {
    if (product) product = checked_multiply(*product, factor);
  }
  return product;
}

}  // namespace calrt
