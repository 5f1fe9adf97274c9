#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "support/seconds.h"

namespace calrt::tools {

inline constexpr double kMicrosecondsPerSecond = 1e6;
inline constexpr double kMillisecondsPerSecond = 1e3;
inline constexpr double kMebibyte = 1 << 20;

template <typename Work>
double wall_seconds(const Work& work) {
  const auto begin = std::chrono::steady_clock::now();
  work();
  return to_seconds(std::chrono::steady_clock::now() - begin);
}

/// The processor time of all this process's threads, which other programs disturb less.
double cpu_seconds(const std::function<void()>& work);

/// The least sample that `fraction` of them do not exceed. There must be one.
double percentile(std::vector<double> samples, double fraction);

/// Does one trial, and returns what it measured.
using Trial = std::function<double()>;

/// Each trial's median. They take turns, `burst` calls at a time, so that a change in the machine's
/// load reaches all of them alike.
std::vector<double> medians(const std::vector<Trial>& trials, int rounds, int burst = 1);

/// How many times a second the threads can read so many bytes, of huge pages as weights are.
double streaming_rate(std::size_t size, std::size_t threads);

/// Bytes resident in this process.
struct MemoryUse {
  double before = 0;
  double peak = 0;
};

MemoryUse memory_use(const std::function<void()>& work);

/// Loads every whole 256 bytes with the widest vectors that the processor has, and does as little
/// else as it can: the floor for anything that has to look at them.
void read_plainly(std::span<const std::byte> bytes);

}  // namespace calrt::tools
