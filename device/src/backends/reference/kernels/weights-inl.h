// How each type of weight becomes f32: exactly as GGUF's own library has it, but for a zero's sign.
#if defined(CALRT_KERNELS_WEIGHTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CALRT_KERNELS_WEIGHTS_INL_H
#undef CALRT_KERNELS_WEIGHTS_INL_H
#else
#define CALRT_KERNELS_WEIGHTS_INL_H
#endif

#include <cstring>
#include <type_traits>

#include "backends/reference/kernels/vectors-inl.h"
#include "reference_format/weight_type.h"

HWY_BEFORE_NAMESPACE();
namespace calrt::kernels::HWY_NAMESPACE {

using WordLanes = hn::RebindToUnsigned<FloatLanes>;
using Words = hn::Vec<WordLanes>;
inline constexpr WordLanes kWords;

/// A quantised row is read in groups of this many values, which share their scales.
inline constexpr std::size_t kGroupValues = 32;
static_assert(kGroupValues / 2 % kLanes == 0);

template <typename Value>
HWY_INLINE Value read(const std::byte* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// One f16, in every lane.
HWY_INLINE Vector splat_half(const std::byte* from) {
  const auto bits = hn::Set(hn::Rebind<std::uint16_t, FloatLanes>(), read<std::uint16_t>(from));
  return hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<hwy::float16_t, FloatLanes>(), bits));
}

HWY_INLINE Vector to_floats(Words words) {
  return hn::ConvertTo(kFloats, hn::BitCast(hn::RebindToSigned<FloatLanes>(), words));
}

/// A byte for each lane.
HWY_INLINE Words load_bytes(const std::byte* from) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(from);
  return hn::PromoteTo(kWords, hn::LoadU(hn::Rebind<std::uint8_t, FloatLanes>(), bytes));
}

HWY_INLINE Words masked(Words words, std::uint32_t mask) {
  return hn::And(words, hn::Set(kWords, mask));
}

/// The kValues values of a row from `column` on, which is a multiple of that. `group(at)` gives a
/// vector of them. The general case is that of the plain types.
template <WeightType kType, typename = void>
struct Group {
  static constexpr std::size_t kValues = kLanes;
  const std::byte* values;

  HWY_INLINE Group(const std::byte* row, std::size_t column)
      : values(row + row_bytes(kType, column)) {}

  HWY_INLINE Vector operator()(std::size_t /*at*/) const {
    if constexpr (kType == WeightType::F32) {
      return hn::LoadU(kFloats, reinterpret_cast<const float*>(values));
    } else {
      using Half = std::conditional_t<kType == WeightType::F16, hwy::float16_t, hwy::bfloat16_t>;
      const auto* halves = reinterpret_cast<const Half*>(values);
      return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<Half, FloatLanes>(), halves));
    }
  }
};

/// An f16 scale, and a signed byte for each value.
template <>
struct Group<WeightType::Q8> {
  static constexpr std::size_t kValues = kGroupValues;
  const std::byte* block;
  Vector scale;

  HWY_INLINE Group(const std::byte* row, std::size_t column)
      : block(row + row_bytes(WeightType::Q8, column)), scale(splat_half(block)) {}

  HWY_INLINE Vector operator()(std::size_t at) const {
    const auto* bytes = reinterpret_cast<const std::int8_t*>(block + 2 + at);
    const auto narrow = hn::LoadU(hn::Rebind<std::int8_t, FloatLanes>(), bytes);
    const auto wide = hn::PromoteTo(hn::RebindToSigned<FloatLanes>(), narrow);
    return hn::Mul(scale, hn::ConvertTo(kFloats, wide));
  }
};

/// An f16 scale; in the _1 types an f16 offset; in the Q5 types each value's fifth bit; and sixteen
/// bytes, whose low halves come first.
template <WeightType kType>
struct Group<kType, std::enable_if_t<kType >= WeightType::Q40 && kType <= WeightType::Q51>> {
  static constexpr std::size_t kValues = kGroupValues;
  static constexpr std::size_t kHalf = kGroupValues / 2;
  static constexpr bool kHasOffset = kType == WeightType::Q41 || kType == WeightType::Q51;
  static constexpr bool kHasFifthBits = kType == WeightType::Q50 || kType == WeightType::Q51;
  const std::byte* block;
  Vector scale;
  Vector offset;

  HWY_INLINE Group(const std::byte* row, std::size_t column)
      : block(row + row_bytes(kType, column)),
        scale(splat_half(block)),
        offset(kHasOffset ? splat_half(block + 2)
                          : hn::Mul(scale, hn::Set(kFloats, kHasFifthBits ? -16.0F : -8.0F))) {}

  HWY_INLINE Vector operator()(std::size_t at) const {
    const std::byte* nibbles = block + block_of(kType).bytes - kHalf;
    const Words pairs = load_bytes(nibbles + at % kHalf);
    Words levels = at < kHalf ? masked(pairs, 15) : hn::ShiftRight<4>(pairs);
    if constexpr (kHasFifthBits) {
      const Words all = hn::Set(kWords, read<std::uint32_t>(nibbles - 4));
      const Words half = at < kHalf ? hn::ShiftLeft<4>(all) : hn::ShiftRight<kHalf - 4>(all);
      const Words places = hn::Iota(kWords, static_cast<std::uint32_t>(at % kHalf));
      levels = hn::Or(levels, masked(hn::Shr(half, places), 16));
    }
    return hn::MulAdd(to_floats(levels), scale, offset);
  }
};

/// Eight groups: two f16 factors; a 6-bit scale and offset for each group, in twelve bytes; in Q5_K
/// a bit for each group in each of 32 bytes; and 32 bytes for each pair of groups.
template <WeightType kType>
struct Group<kType, std::enable_if_t<kType == WeightType::Q4K || kType == WeightType::Q5K>> {
  static constexpr std::size_t kValues = kGroupValues;
  const std::byte* block;
  std::uint32_t index;
  Vector scale;
  Vector offset;

  HWY_INLINE Group(const std::byte* row, std::size_t column)
      : block(row + row_bytes(kType, column)),
        index(static_cast<std::uint32_t>(column / kValues % 8)) {
    const auto* packed = reinterpret_cast<const std::uint8_t*>(block + 4) + index % 4;
    const int steps = index < 4 ? packed[0] & 63 : (packed[8] & 15) | (packed[0] >> 6 << 4);
    const int least = index < 4 ? packed[4] & 63 : (packed[8] >> 4) | (packed[4] >> 6 << 4);
    scale = hn::Mul(splat_half(block), to_floats(hn::Set(kWords, steps)));
    offset = hn::Mul(splat_half(block + 2), to_floats(hn::Set(kWords, least)));
  }

  HWY_INLINE Vector operator()(std::size_t at) const {
    const std::byte* nibbles = block + block_of(kType).bytes - 128 + index / 2 * kValues;
    Words levels = masked(hn::Shr(load_bytes(nibbles + at), hn::Set(kWords, index % 2 * 4)), 15);
    if constexpr (kType == WeightType::Q5K) {
      const Words bits = hn::ShiftLeft<4>(load_bytes(block + 16 + at));
      levels = hn::Or(levels, masked(hn::Shr(bits, hn::Set(kWords, index)), 16));
    }
    return hn::MulSub(to_floats(levels), scale, offset);
  }
};

/// Eight groups: the low four bits of each value; the high two; a signed scale for each half of a
/// group; and an f16 factor. Four groups share 64 bytes of the first, and 32 of the second.
template <>
struct Group<WeightType::Q6K> {
  static constexpr std::size_t kValues = kGroupValues;
  const std::byte* block;
  std::uint32_t index;
  Vector factor;

  HWY_INLINE Group(const std::byte* row, std::size_t column)
      : block(row + row_bytes(WeightType::Q6K, column)),
        index(static_cast<std::uint32_t>(column / kValues % 8)),
        factor(splat_half(block + 208)) {}

  HWY_INLINE Vector operator()(std::size_t at) const {
    const Words low = hn::Shr(load_bytes(block + index / 4 * 64 + index % 2 * 32 + at),
                              hn::Set(kWords, index / 2 % 2 * 4));
    const Words high = hn::Shr(hn::ShiftLeft<4>(load_bytes(block + 128 + index / 4 * 32 + at)),
                               hn::Set(kWords, index % 4 * 2));
    const Words levels = hn::Sub(hn::Or(masked(low, 15), masked(high, 48)), hn::Set(kWords, 32));
    const auto steps = static_cast<float>(read<std::int8_t>(block + 192 + index * 2 + at / 16));
    return hn::Mul(hn::Mul(factor, hn::Set(kFloats, steps)), to_floats(levels));
  }
};

/// Calls `use` with the type as a constant.
template <std::size_t kIndex = 0, typename Use>
HWY_INLINE void with_type(WeightType type, const Use& use) {
  if constexpr (kIndex < kWeightBlocks.size()) {
    constexpr auto kType = static_cast<WeightType>(kIndex);
    if (type == kType) return use(std::integral_constant<WeightType, kType>());
    with_type<kIndex + 1>(type, use);
  }
}

}  // namespace calrt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
