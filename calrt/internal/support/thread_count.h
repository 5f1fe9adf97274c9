#pragma once

#include <sched.h>

#include <algorithm>
#include <cstddef>

namespace calrt {

/// For running a model on the CPU: one for each processor that this process may use, up to a limit.
inline std::size_t default_thread_count() {
  // Decoding is bound by memory, which this many threads saturate.
  constexpr int kMostThreads = 8;
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return kMostThreads;
  return std::clamp(CPU_COUNT(&allowed), 1, kMostThreads);
}

}  // namespace calrt
