#include "link/events.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <limits>

#include "support/fail.h"
#include "support/seconds.h"

namespace calrt {

bool await_events(std::span<pollfd> watched, Patience patience) {
  const LinkDeadline deadline(patience);
  do {
    const auto milliseconds =
        std::min<Patience::rep>(deadline.left().count(), std::numeric_limits<int>::max());
    const int ready = ::poll(watched.data(), watched.size(), static_cast<int>(milliseconds));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) fail(ErrorCode::DeviceLost, "poll: {}", system_message());
  } while (!deadline.passed());
  return false;
}

EventFlag::EventFlag() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!descriptor_) fail(ErrorCode::Io, "cannot make an event descriptor: {}", system_message());
}

void EventFlag::raise() const noexcept {
  const int saved = errno;
  ::eventfd_write(descriptor(), 1);
  errno = saved;
}

void EventFlag::clear() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(descriptor(), &count);
}

void fail_stalled(std::string_view doing, Patience patience) {
  if (WaitWatch::given_up()) fail(ErrorCode::DeviceTimeout, "given up while {}", doing);
  fail(ErrorCode::DeviceTimeout, "nothing moved for {:g} s while {}", to_seconds(patience), doing);
}

}  // namespace calrt
