#include "link/activity.h"

#include <algorithm>
#include <climits>
#include <ctime>

#include "support/seconds.h"

namespace calrt {

void Activity::begin(ProcessInfo process, Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  holder_ = {.process = std::move(process),
             .since = static_cast<std::uint64_t>(std::time(nullptr))};
  began_ = now;
  seconds_ = {};
}

void Activity::note_package(std::string_view path) {
  const std::lock_guard lock(mutex_);
  holder_.package = path.substr(0, PATH_MAX);
}

void Activity::note_jobs(std::uint64_t count, Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const std::int64_t number = (now - began_) / std::chrono::seconds(1);
  Second& second = seconds_[static_cast<std::size_t>(number % kSeconds)];
  if (second.number != number) second = {.number = number};
  second.jobs += count;
  holder_.jobs += count;
}

DeviceHolder Activity::holder(Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  const double elapsed = to_seconds(now - began_);
  const auto first = std::max<std::int64_t>(static_cast<std::int64_t>(elapsed) - kSeconds + 1, 0);
  std::uint64_t jobs = 0;
  for (const Second& second : seconds_) jobs += second.number >= first ? second.jobs : 0;
  DeviceHolder holder = holder_;
  if (elapsed > 0) {
    holder.jobs_per_second = static_cast<double>(jobs) / (elapsed - static_cast<double>(first));
  }
  return holder;
}

}  // namespace calrt
