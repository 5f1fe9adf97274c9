#pragma once

namespace calrt::tools {

/// While one lives, Ctrl-C sets a flag and does not end the program. A second Ctrl-C does, and so
/// does a guard that still lives five seconds later. There is one at a time.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  static bool was_interrupted();
};

}  // namespace calrt::tools
