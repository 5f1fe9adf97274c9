#pragma once

#include <chrono>
#include <functional>
#include <utility>

namespace calrt {

/// Lets a thread give up a DeviceIo::wait() before its deadline, which that interface cannot say.
/// A device that can stop waiting asks given_up() every kInterval, and then times out at once.
class WaitWatch {
 public:
  static constexpr std::chrono::milliseconds kInterval{100};

  /// Holds for this thread's waits, while the object lives.
  explicit WaitWatch(std::function<bool()> given_up)
      : given_up_(std::move(given_up)), outer_(std::exchange(current_, this)) {}
  WaitWatch(const WaitWatch&) = delete;
  WaitWatch& operator=(const WaitWatch&) = delete;
  ~WaitWatch() { current_ = outer_; }

  static bool given_up() { return current_ != nullptr && current_->given_up_(); }

 private:
  static inline thread_local const WaitWatch* current_ = nullptr;

  std::function<bool()> given_up_;
  const WaitWatch* outer_;
};

}  // namespace calrt
