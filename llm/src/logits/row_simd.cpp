#include <array>

#include "logits/row_kernels.h"
#include "support/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "logits/row_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace calrt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A vector never spans two runs, so one loop serves flat and tiled rows.
template <typename Lane>
constexpr std::size_t kRunLanes = kTileRowBytes / sizeof(Lane);
template <typename Lane>
using RunTag = hn::CappedTag<Lane, kRunLanes<Lane>>;

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_lanes(Tag tag, const std::byte* run, std::size_t lane) {
  return hn::LoadU(tag, reinterpret_cast<const hn::TFromD<Tag>*>(run) + lane);
}

// bf16 values are compared as 16-bit integers, and never widened.
using Bf16Tag = RunTag<std::int16_t>;
constexpr std::int16_t kBf16Infinity = 0x7F80;
constexpr std::int16_t kBf16Magnitude = 0x7FFF;

template <std::size_t Stride, typename Visit>
HWY_INLINE void for_each_vector_pair(const std::byte* block, const Visit& visit) {
  const Bf16Tag tag;
#pragma GCC unroll 16
  for (std::size_t run = 0; run < kLogitBlock / kRunLanes<Bf16>; run += 2) {
    for (std::size_t lane = 0; lane < kRunLanes<Bf16>; lane += hn::Lanes(tag)) {
      visit(load_lanes(tag, block + run * Stride, lane),
            load_lanes(tag, block + (run + 1) * Stride, lane));
    }
  }
}

// One operation a vector. This is the largest value's bits if it is from 1 to kBf16Infinity.
template <std::size_t Stride>
HWY_INLINE int largest_integer(const std::byte* block) {
  const Bf16Tag tag;
  auto first = hn::Zero(tag), second = first;
  for_each_vector_pair<Stride>(block, [&](auto a, auto b) HWY_ATTR {
    first = hn::Max(first, a);
    second = hn::Max(second, b);
  });
  return hn::GetLane(hn::MaxOfLanes(tag, hn::Max(first, second)));
}

// Three operations a vector, for any values. An offset wraps the NaNs above infinity out of the
// way. Where nothing is positive, the smallest integer is the negative value nearest to zero.
// Returns the largest value's sign times its magnitude's bits.
template <std::size_t Stride>
HWY_INLINE int largest_signed_magnitude(const std::byte* block) {
  const Bf16Tag tag;
  const auto offset = hn::Set(tag, std::int16_t{kBf16Magnitude - kBf16Infinity});
  auto high = hn::Zero(tag);
  auto low = hn::Set(tag, kBf16Magnitude);
  for_each_vector_pair<Stride>(block, [&](auto a, auto b) HWY_ATTR {
    high = hn::Max(high, hn::Max(hn::Add(a, offset), hn::Add(b, offset)));
    low = hn::Min(low, hn::Min(a, b));
  });
  const auto magnitude =
      hn::Min(hn::And(low, hn::Set(tag, kBf16Magnitude)), hn::Set(tag, kBf16Infinity));
  return hn::GetLane(hn::MaxOfLanes(
      tag, hn::IfThenElse(hn::Lt(high, offset), hn::Neg(magnitude), hn::Sub(high, offset))));
}

template <std::size_t Stride>
void bf16_block_maxima(const std::byte* block, std::span<float> out) {
  int best = 1;
  for (float& maximum : out) {
    // Some models' logits are all negative, so the short way is tried only after a positive block.
    if (best > 0) best = largest_integer<Stride>(block);
    int bits = best;
    if (best <= 0 || best > kBf16Infinity) {
      best = largest_signed_magnitude<Stride>(block);
      bits = best < 0 ? 0x8000 - best : best;
    }
    maximum = Bf16{static_cast<std::uint16_t>(bits)}.to_float();
    block += kLogitBlock / kRunLanes<Bf16> * Stride;
  }
}

// Only the usual case is narrowed down: there, integers order as the values do.
std::uint8_t groups_reaching_kernel(const LogitsView& row, std::uint32_t block, float floor) {
  if (row.type() != DataType::Bf16 || floor <= 0 || block_size(row, block) < kLogitBlock) {
    return 0xFF;
  }
  const Bf16Tag tag;
  const auto floor_bits = static_cast<std::int16_t>(std::bit_cast<std::uint32_t>(floor) >> 16);
  const auto below = hn::Set(tag, static_cast<std::int16_t>(floor_bits - 1));
  const std::size_t stride = run_stride(row);
  const std::byte* run = logit_address<Bf16>(row, block * kLogitBlock);
  unsigned groups = 0;
#pragma GCC unroll 8
  for (unsigned group = 0; group < kLogitBlock / kLogitGroup; ++group) {
    auto largest = below;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kLogitGroup / kRunLanes<Bf16>; ++i, run += stride) {
      for (std::size_t lane = 0; lane < kRunLanes<Bf16>; lane += hn::Lanes(tag)) {
        largest = hn::Max(largest, load_lanes(tag, run, lane));
      }
    }
    groups |= unsigned{!hn::AllTrue(tag, hn::Eq(largest, below))} << group;
  }
  return static_cast<std::uint8_t>(groups);
}

// Max() treats NaN differently on each target; a comparison does not.
template <typename Vector>
HWY_INLINE Vector raised_to(Vector best, Vector value) {
  return hn::IfThenElse(hn::Gt(value, best), value, best);
}

constexpr std::size_t kRunsAtOnce = 4;

// `runs` is a multiple of kRunsAtOnce.
HWY_INLINE float largest_in_f32_runs(const std::byte* run, std::size_t stride, std::size_t runs) {
  const RunTag<float> tag;
  auto a = hn::Set(tag, kMinusInfinity), b = a, c = a, d = a;
  for (std::size_t i = 0; i < runs; i += kRunsAtOnce, run += kRunsAtOnce * stride) {
    for (std::size_t lane = 0; lane < kRunLanes<float>; lane += hn::Lanes(tag)) {
      a = raised_to(a, load_lanes(tag, run, lane));
      b = raised_to(b, load_lanes(tag, run + stride, lane));
      c = raised_to(c, load_lanes(tag, run + 2 * stride, lane));
      d = raised_to(d, load_lanes(tag, run + 3 * stride, lane));
    }
  }
  return hn::GetLane(hn::MaxOfLanes(tag, hn::Max(hn::Max(a, b), hn::Max(c, d))));
}

float largest_of_kernel(std::span<const float> values) {
  const std::size_t runs = values.size() / (kRunsAtOnce * kRunLanes<float>)*kRunsAtOnce;
  float best = largest_in_f32_runs(std::as_bytes(values).data(), kTileRowBytes, runs);
  for (const float value : values.subspan(runs * kRunLanes<float>)) {
    if (value > best) best = value;
  }
  return best;
}

std::uint32_t index_of_kernel(std::span<const float> values, float wanted) {
  const RunTag<float> tag;
  std::size_t i = 0;
  while (i + hn::Lanes(tag) <= values.size() &&
         hn::AllFalse(tag, hn::Eq(hn::LoadU(tag, &values[i]), hn::Set(tag, wanted)))) {
    i += hn::Lanes(tag);
  }
  while (i < values.size() && values[i] != wanted) ++i;
  return static_cast<std::uint32_t>(i);
}

// Returns how many logits it has written: the whole runs.
template <typename Element>
HWY_INLINE std::size_t widen_runs(const LogitsView& row, Token first, std::span<float> out) {
  const RunTag<float> floats;
  const hn::RebindToUnsigned<RunTag<float>> words;
  const hn::Rebind<std::uint16_t, RunTag<float>> halves;
  const std::byte* const start = logit_address<Element>(row, first);
  const std::size_t stride = run_stride(row);
  const std::size_t runs = out.size() / kRunLanes<Element>;
  for (std::size_t i = 0; i < runs; ++i) {
    const std::byte* const run = start + i * stride;
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < kRunLanes<Element>; lane += hn::Lanes(floats)) {
      float* const to = out.data() + i * kRunLanes<Element> + lane;
      if constexpr (std::is_same_v<Element, Bf16>) {
        const auto wide = hn::ShiftLeft<16>(hn::PromoteTo(words, load_lanes(halves, run, lane)));
        hn::StoreU(hn::BitCast(floats, wide), floats, to);
      } else {
        hn::StoreU(load_lanes(floats, run, lane), floats, to);
      }
    }
  }
  return runs * kRunLanes<Element>;
}

void widen_logits_kernel(const LogitsView& row, Token first, std::span<float> out) {
  std::size_t done = row.type() == DataType::Bf16 ? widen_runs<Bf16>(row, first, out)
                                                  : widen_runs<float>(row, first, out);
  for (; done < out.size(); ++done) out[done] = load_logit(row, first + static_cast<Token>(done));
}

float largest_in_short_block(const LogitsView& row, std::uint32_t block) {
  std::array<float, kLogitBlock> buffer;
  const std::span<float> logits = std::span(buffer).first(block_size(row, block));
  widen_logits_kernel(row, block * kLogitBlock, logits);
  return largest_of_kernel(logits);
}

void block_maxima_kernel(const LogitsView& row, std::uint32_t first_block, std::span<float> out) {
  const std::uint32_t last_block = first_block + static_cast<std::uint32_t>(out.size()) - 1;
  if (!out.empty() && block_size(row, last_block) < kLogitBlock) {
    out.back() = largest_in_short_block(row, last_block);
    out = out.first(out.size() - 1);
  }
  Token first = first_block * kLogitBlock;
  if (row.type() == DataType::F32) {
    for (float& maximum : out) {
      maximum = largest_in_f32_runs(logit_address<float>(row, first), run_stride(row),
                                    kLogitBlock / kRunLanes<float>);
      first += kLogitBlock;
    }
  } else if (row.tiled()) {
    bf16_block_maxima<kTileBytes>(logit_address<Bf16>(row, first), out);
  } else {
    bf16_block_maxima<kTileRowBytes>(logit_address<Bf16>(row, first), out);
  }
}

}  // namespace
}  // namespace calrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace calrt {

HWY_EXPORT(block_maxima_kernel);
HWY_EXPORT(groups_reaching_kernel);
HWY_EXPORT(widen_logits_kernel);
HWY_EXPORT(largest_of_kernel);
HWY_EXPORT(index_of_kernel);

void block_maxima(const LogitsView& row, std::uint32_t first_block, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(block_maxima_kernel)(row, first_block, out);
}

std::uint8_t groups_reaching(const LogitsView& row, std::uint32_t block, float floor) {
  return HWY_DYNAMIC_DISPATCH(groups_reaching_kernel)(row, block, floor);
}

void widen_logits(const LogitsView& row, Token first, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(widen_logits_kernel)(row, first, out);
}

float largest_of(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(largest_of_kernel)(values);
}

std::uint32_t index_of(std::span<const float> values, float wanted) {
  return HWY_DYNAMIC_DISPATCH(index_of_kernel)(values, wanted);
}

}  // namespace calrt
#endif
