#include "common/progress_bar.h"

#include <unistd.h>

#include <chrono>
#include <memory>

#include <fmt/format.h>

#include "common/console.h"
#include "text/text.h"

namespace calrt::tools {

ProgressCallback progress_bar(std::string label, std::string unit) {
  if (!is_terminal(STDERR_FILENO)) return {};
  using Clock = std::chrono::steady_clock;
  return [label = std::move(label), unit = std::move(unit), drawn = Clock::time_point{}](
             std::uint64_t done, std::uint64_t total) mutable {
    constexpr std::size_t kWidth = 30;
    constexpr std::chrono::milliseconds kRedrawInterval{80};
    if (done >= total) return print_aside("\r\x1b[K");
    if (Clock::now() - drawn < kRedrawInterval) return;
    drawn = Clock::now();
    const double share = static_cast<double>(done) / static_cast<double>(total);
    const std::string filled(static_cast<std::size_t>(share * kWidth), '#');
    print_aside(fmt::format("\r{} [{:<{}}] {:3.0f}% of {}\x1b[K", label, filled, kWidth,
                            share * 100,
                            unit.empty() ? format_bytes(total) : count_of(total, unit)));
  };
}

}  // namespace calrt::tools
