#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <limits>
#include <optional>

namespace calrt {

/// What one piece of work may use.
struct WorkLimits {
  const char* work = "";  ///< For messages, such as "compiling the constraint".
  std::chrono::nanoseconds processor_time{};
  std::size_t allocated_bytes = 0;  ///< In all or in one Step, whether or not they were freed.
  const std::atomic<bool>* is_unwanted = nullptr;  ///< Once that is set, nothing may be used.
};

/// While it lives, XGrammar's allocations on this thread throw LimitExceeded past the limits. An
/// inner meter changes nothing.
class WorkMeter {
 public:
  /// `on_long_work` is called once, if the work passes a sixteenth of either limit. If it throws,
  /// the meter has run out with that error.
  explicit WorkMeter(const WorkLimits& limits, std::function<void()> on_long_work = {});
  WorkMeter(const WorkMeter&) = delete;
  WorkMeter& operator=(const WorkMeter&) = delete;
  ~WorkMeter();

  /// Counts an allocation, or a step of our own work, against this thread's meter if it has one.
  static void charge(std::size_t bytes);
  /// Throws if this thread's meter has run out, since XGrammar catches some exceptions.
  static void check();

  /// The processor time so far. That of short work is not seen.
  std::chrono::nanoseconds time() const { return time_; }

  /// While it lives, nothing on this thread is counted or refused.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    WorkMeter* paused_;
  };

  /// One of many steps that free what they take, so it has a count of bytes of its own. It also
  /// counts work, with no clock: a unit is about one reading of the text that XGrammar carries over
  /// one byte.
  class Step {
   public:
    explicit Step(std::size_t most_work = kAnyWork);
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    ~Step();

    std::size_t work() const { return meter_ == nullptr ? 0 : meter_->work_; }

   private:
    WorkMeter* meter_;
  };

 private:
  static constexpr std::size_t kAnyWork = std::numeric_limits<std::size_t>::max();

  bool has_run_out() const;

  const WorkLimits& limits_;
  std::function<void()> on_long_work_;
  std::exception_ptr refusal_;
  std::size_t work_ = 0;
  std::size_t most_work_ = kAnyWork;
  std::size_t bytes_ = 0;
  std::size_t charges_ = 0;
  /// From the first look at the clock, which short work never takes.
  std::optional<std::chrono::nanoseconds> started_;
  std::chrono::nanoseconds time_{};
};

/// Runs `work` on a stack that XGrammar's recursion over the largest constraint fits, and waits.
void run_on_large_stack(const std::function<void()>& work);

}  // namespace calrt
