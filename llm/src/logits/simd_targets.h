#pragma once

// Include this before any Highway header. It leaves AVX2, SSE4, NEON and the scalar fallback: the
// kernels work on 32-byte runs, so wider vectors would add compile time and nothing else.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#endif
