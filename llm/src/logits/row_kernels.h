#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

#include "calrt/llm/logits.h"

// The only code that knows a row's type and layout. All else sees block maxima and floats.
namespace calrt {

inline constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

/// A row is searched in blocks of this many logits; the last may be shorter.
inline constexpr std::uint32_t kLogitBlock = 512;

inline std::uint32_t block_count(const LogitsView& row) {
  return (row.size() + kLogitBlock - 1) / kLogitBlock;
}

inline std::uint32_t block_size(const LogitsView& row, std::uint32_t block) {
  return std::min(kLogitBlock, row.size() - block * kLogitBlock);
}

/// From one run of kTileRowBytes to the next. A flat row is runs that touch.
inline std::size_t run_stride(const LogitsView& row) {
  return row.tiled() ? kTileBytes : kTileRowBytes;
}

template <typename Element>
const std::byte* logit_address(const LogitsView& row, Token token) {
  const std::size_t offset = token * sizeof(Element);
  return row.data() + offset / kTileRowBytes * run_stride(row) + offset % kTileRowBytes;
}

/// LogitsView::at() without its check.
inline float load_logit(const LogitsView& row, Token token) {
  if (row.type() == DataType::Bf16) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, logit_address<Bf16>(row, token), sizeof bits);
    return Bf16{bits}.to_float();
  }
  float value = 0;
  std::memcpy(&value, logit_address<float>(row, token), sizeof value);
  return value;
}

/// The largest logit of each block from `first_block` on. NaN counts as minus infinity.
void block_maxima(const LogitsView& row, std::uint32_t first_block, std::span<float> out);

/// A block has eight of these.
inline constexpr std::uint32_t kLogitGroup = 64;

/// Bit i is set if group i of a block has a logit that reaches `floor`. It may be set otherwise
/// too.
std::uint8_t groups_reaching(const LogitsView& row, std::uint32_t block, float floor);

/// The logits from `first` on, exactly. `first` starts a group.
void widen_logits(const LogitsView& row, Token first, std::span<float> out);

/// NaN counts as minus infinity, which is also the result for no values.
float largest_of(std::span<const float> values);

/// The index of the first of `values` that equals `wanted`, or their count.
std::uint32_t index_of(std::span<const float> values, float wanted);

[[noreturn]] void fail_no_usable_logit(const LogitsView& row);

}  // namespace calrt
