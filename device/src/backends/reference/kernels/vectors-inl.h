// The vectors of one instruction set. Highway includes this again for each, hence the odd guard.
#if defined(CALRT_KERNELS_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CALRT_KERNELS_VECTORS_INL_H
#undef CALRT_KERNELS_VECTORS_INL_H
#else
#define CALRT_KERNELS_VECTORS_INL_H
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace calrt::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using FloatLanes = hn::ScalableTag<float>;
using Vector = hn::Vec<FloatLanes>;
inline constexpr FloatLanes kFloats;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
inline constexpr std::size_t kCacheLine = 64;

/// Fewer values than a vector holds, and then zeros.
HWY_INLINE Vector load_tail(const float* values, std::size_t count) {
  HWY_ALIGN float padded[kLanes] = {};
  std::copy_n(values, count, padded);
  return hn::Load(kFloats, padded);
}

/// Replaces each value with `change(its vector, the vectors at the same place in the others)`.
template <typename Change, typename... Others>
HWY_INLINE void change_each(float* values, std::size_t count, const Change& change,
                            const Others*... others) {
  std::size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    hn::StoreU(change(hn::LoadU(kFloats, values + at), hn::LoadU(kFloats, others + at)...), kFloats,
               values + at);
  }
  if (at == count) return;
  HWY_ALIGN float last[kLanes];
  hn::Store(change(load_tail(values + at, count - at), load_tail(others + at, count - at)...),
            kFloats, last);
  std::copy_n(last, count - at, values + at);
}

/// The address need not be one that may be read.
HWY_INLINE void prefetch(std::uintptr_t address) {
  hwy::Prefetch(reinterpret_cast<const char*>(address));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace calrt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
