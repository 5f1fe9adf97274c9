#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

namespace calrt {

/// Lets so many threads do a kind of work at once.
class Turns {
 public:
  explicit Turns(std::size_t count) : free_(count) {}

  /// Waits for one. QueueFull if that takes too long.
  void take();
  /// Takes one if that needs no wait.
  bool try_take();
  void give_back();

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::size_t free_;
};

/// A compilation's right to run. All begin as short ones, and one that turns out long queues anew
/// with its like, so that no short one waits for it.
class CompileTurn {
 public:
  static constexpr std::size_t kShortAtOnce = 4;

  /// Both wait, as Turns::take() does.
  CompileTurn();
  void become_long();
  /// The same if that needs no wait. Otherwise it stays short.
  bool try_to_become_long();

  CompileTurn(const CompileTurn&) = delete;
  CompileTurn& operator=(const CompileTurn&) = delete;
  ~CompileTurn();

 private:
  void change_to(Turns* turns);

  Turns* held_ = nullptr;
};

}  // namespace calrt
