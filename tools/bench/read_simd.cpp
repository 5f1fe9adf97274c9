#include "bench/measure.h"

#define CALRT_WIDE_TARGETS HWY_AVX3
#include "support/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/read_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace calrt::tools::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

std::uint64_t read_kernel(std::span<const std::byte> bytes) {
  const hn::CappedTag<std::uint64_t, 8> tag;
  const std::size_t lanes = hn::Lanes(tag);
  const auto* const words = reinterpret_cast<const std::uint64_t*>(bytes.data());
  auto a = hn::Zero(tag), b = a, c = a, d = a;
  for (std::size_t i = 0; i + 4 * lanes <= bytes.size() / sizeof *words; i += 4 * lanes) {
    a = hn::Xor(a, hn::LoadU(tag, words + i));
    b = hn::Xor(b, hn::LoadU(tag, words + i + lanes));
    c = hn::Xor(c, hn::LoadU(tag, words + i + 2 * lanes));
    d = hn::Xor(d, hn::LoadU(tag, words + i + 3 * lanes));
  }
  return hn::GetLane(hn::SumOfLanes(tag, hn::Xor(hn::Xor(a, b), hn::Xor(c, d))));
}

}  // namespace
}  // namespace calrt::tools::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace calrt::tools {

HWY_EXPORT(read_kernel);

void read_plainly(std::span<const std::byte> bytes) {
  [[maybe_unused]] const volatile std::uint64_t kept = HWY_DYNAMIC_DISPATCH(read_kernel)(bytes);
}

}  // namespace calrt::tools
#endif
