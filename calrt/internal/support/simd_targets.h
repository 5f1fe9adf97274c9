#pragma once

// Include this before any Highway header. It names the instruction sets that the kernels are
// written for, so that a newer Highway turns on no other. A file whose work gains by 64-byte
// vectors defines CALRT_WIDE_TARGETS as HWY_AVX3 first.
#ifndef CALRT_WIDE_TARGETS
#define CALRT_WIDE_TARGETS 0
#endif
#define HWY_DISABLED_TARGETS \
  (~(CALRT_WIDE_TARGETS | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
