#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace calrt::python {

/// Wakes an event loop from a device's thread, which must not wait for the GIL to do so.
/// Copies are the same bell, and the last may be dropped on any thread.
class Doorbell {
 public:
  Doorbell();

  /// It is readable from a ring() to the next answer().
  int descriptor() const;

  void ring(std::uint64_t waiter) const;
  /// The waiters that were rung for.
  std::vector<std::uint64_t> answer();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace calrt::python
