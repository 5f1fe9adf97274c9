#include "backends/fake/timeline.h"

#include <algorithm>
#include <thread>

#include "support/wait_watch.h"

namespace calrt {
namespace {

constexpr std::chrono::microseconds kSpinTime(200);

}  // namespace

Timeline::Clock::time_point Timeline::schedule(double ms, bool hangs) {
  hung_ = hung_ || hangs;
  if (hung_) return kNever;
  const auto time =
      std::chrono::round<Clock::duration>(std::chrono::duration<double, std::milli>(ms));
  const std::lock_guard lock(mutex_);
  busy_until_ = std::max(busy_until_, Clock::now()) + time;
  scheduled_ += time;
  return busy_until_;
}

void Timeline::abandon() {
  const std::lock_guard lock(mutex_);
  const Clock::duration left = std::max(busy_until_ - Clock::now(), {});
  scheduled_ -= left;
  busy_until_ -= left;
}

void Timeline::reset() {
  abandon();
  hung_ = false;
}

Timeline::Clock::duration Timeline::busy_time() const {
  const std::lock_guard lock(mutex_);
  return scheduled_ - std::max(busy_until_ - Clock::now(), {});
}

void pause_until(Timeline::Clock::time_point end) {
  std::this_thread::sleep_until(end - kSpinTime);
  while (Timeline::Clock::now() < end) {
  }
}

bool pause_unless_given_up(Timeline::Clock::time_point end) {
  while (end - Timeline::Clock::now() > 2 * WaitWatch::kInterval) {
    if (WaitWatch::given_up()) return false;
    std::this_thread::sleep_for(WaitWatch::kInterval);
  }
  pause_until(end);
  return true;
}

}  // namespace calrt
