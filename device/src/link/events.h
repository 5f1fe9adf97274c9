#pragma once

#include <poll.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "files/descriptor.h"
#include "link/bounds.h"
#include "support/wait_watch.h"

// Waiting on descriptors, for the transports.
namespace calrt {

/// poll(), carried on through signals. False if nothing happened within `patience`.
bool await_events(std::span<pollfd> watched, Patience patience);

/// Repeats `wait(slice)` until it returns true. False once `patience` has passed or the thread's
/// WaitWatch gives up, which is not asked about a wait that ends within its interval.
template <typename Wait>
bool await_unless_given_up(Patience patience, const Wait& wait) {
  const LinkDeadline deadline(patience);
  while (!wait(std::min(deadline.left(), WaitWatch::kInterval))) {
    if (deadline.passed() || WaitWatch::given_up()) return false;
  }
  return true;
}

/// A descriptor that is readable from raise() until clear().
class EventFlag {
 public:
  EventFlag();

  /// Safe from any thread, and from a signal handler.
  void raise() const noexcept;
  void clear() const noexcept;
  int descriptor() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
};

/// Throws the DeviceTimeout of a stream on which nothing has moved.
[[noreturn]] void fail_stalled(std::string_view doing, Patience patience);

}  // namespace calrt
