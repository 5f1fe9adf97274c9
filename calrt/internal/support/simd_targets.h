#pragma once

// Include this before any Highway header. It names the instruction sets that the kernels are
// written for, so that a newer Highway turns on no other. A file whose work gains by 64-byte
// vectors defines CALRT_WIDE_TARGETS as HWY_AVX3 first.
#ifndef CALRT_WIDE_TARGETS
#define CALRT_WIDE_TARGETS 0
#endif
#define HWY_DISABLED_TARGETS \
  (~(CALRT_WIDE_TARGETS | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_NEON_WITHOUT_AES | HWY_SCALAR))

// This makes the scalar target the fallback with every compiler. The other one, EMU128, gives the
// lowest finite float as the MaxOfLanes() of lanes that are all minus infinity.
#define HWY_BROKEN_EMU128 1

#include <hwy/detect_targets.h>

// Later Highways ask AES of HWY_NEON, and give the same code this name on a CPU that has none.
#ifndef HWY_NEON_WITHOUT_AES
#define HWY_NEON_WITHOUT_AES 0
#endif
