#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>

namespace calrt {

/// What one piece of work may use.
struct WorkLimits {
  const char* work = "";  ///< For messages, such as "compiling the constraint".
  std::chrono::seconds processor_time{};
  std::size_t allocated_bytes = 0;  ///< In all or in one Step, whether or not they were freed.
};

/// While it lives, XGrammar's allocations on this thread throw LimitExceeded past the limits. An
/// inner meter changes nothing.
class WorkMeter {
 public:
  explicit WorkMeter(const WorkLimits& limits);
  WorkMeter(const WorkMeter&) = delete;
  WorkMeter& operator=(const WorkMeter&) = delete;
  ~WorkMeter();

  /// Counts an allocation, or a step of our own work, against this thread's meter if it has one.
  static void charge(std::size_t bytes);
  /// Throws if this thread's meter has run out, since XGrammar catches some exceptions.
  static void check();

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

  /// One of many steps that free what they take, so it has a count of bytes of its own.
  class Step {
   public:
    explicit Step(std::optional<std::size_t> most_bytes = {});
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    ~Step();

   private:
    WorkMeter* meter_;
  };

 private:
  const WorkLimits& limits_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::size_t charges_ = 0;
  /// From the first look at the clock, which short work never takes.
  std::optional<std::chrono::nanoseconds> started_;
  bool is_late_ = false;
};

/// Runs `work` on a stack that XGrammar's recursion over the largest constraint fits, and waits.
void run_on_large_stack(const std::function<void()>& work);

}  // namespace calrt
