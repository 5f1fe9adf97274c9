#include "bench/measure.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <memory>
#include <thread>

#include "support/fail.h"

namespace calrt::tools {
namespace {

double process_status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field && status >> kibibytes) return kibibytes * 1024;
  }
  fail(ErrorCode::Io, "cannot measure memory: /proc/self/status has no {}", field);
}

}  // namespace

double cpu_seconds(const std::function<void()>& work) {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  const auto begin = now();
  work();
  return to_seconds(now() - begin);
}

double percentile(std::vector<double> samples, double fraction) {
  std::sort(samples.begin(), samples.end());
  const double rank = std::ceil(fraction * static_cast<double>(samples.size()));
  return samples.at(static_cast<std::size_t>(std::max(rank, 1.0)) - 1);
}

std::vector<double> medians(const std::vector<Trial>& trials, int rounds, int burst) {
  std::vector<std::vector<double>> samples(trials.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t trial = 0; trial < trials.size(); ++trial) {
      for (int call = 0; call < burst; ++call) samples[trial].push_back(trials[trial]());
    }
  }
  std::vector<double> result;
  for (const std::vector<double>& of_trial : samples) result.push_back(percentile(of_trial, 0.5));
  return result;
}

double streaming_rate(std::size_t size, std::size_t threads) {
  constexpr std::uint32_t kPasses = 32;
  constexpr std::size_t kHugePage = 2 << 20;
  const std::size_t whole = (size / kHugePage + 1) * kHugePage;
  const std::unique_ptr<void, decltype(&std::free)> memory(std::aligned_alloc(kHugePage, whole),
                                                           &std::free);
  if (!memory) throw std::bad_alloc();
  ::madvise(memory.get(), whole, MADV_HUGEPAGE);
  const std::span bytes(static_cast<std::byte*>(memory.get()), size);
  std::ranges::fill(bytes, std::byte{1});

  const std::size_t share = size / threads / 64 * 64;
  const auto read_share = [&](std::size_t thread) {
    for (std::uint32_t pass = 0; pass < kPasses; ++pass) {
      read_plainly(bytes.subspan(thread * share, share));
    }
  };
  return kPasses / wall_seconds([&] {
           std::vector<std::jthread> others;
           for (std::size_t i = 1; i < threads; ++i) others.emplace_back(read_share, i);
           read_share(0);
         });
}

MemoryUse memory_use(const std::function<void()>& work) {
#ifdef __GLIBC__
  malloc_trim(0);  // Or `work` would reuse freed pages, and seem to need none.
#endif
  constexpr char kResetPeak = '5';
  if (!(std::ofstream("/proc/self/clear_refs") << kResetPeak << std::flush)) {
    fail(ErrorCode::Io, "cannot measure memory: /proc/self/clear_refs is not writable");
  }
  const double before = process_status_bytes("VmRSS:");
  work();
  return {before, process_status_bytes("VmHWM:")};
}

}  // namespace calrt::tools
