#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/reference/floats.h"

namespace calrt {

/// Shares out loops between the calling thread and its own, which sleep when there is no work.
class WorkerPool {
 public:
  /// `threads` counts the caller's.
  explicit WorkerPool(std::size_t threads);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  std::size_t size() const { return workers_.size() + 1; }

  /// Returns when `task(item, thread)`, which must not throw, has run for every item below `count`.
  /// `thread` is below size(), and no two calls that run at once have the same.
  template <typename Work>
  void for_each(std::size_t count, const Work& task) {
    if (count == 1) return task(0, 0);
    share_out(count, std::cref(task));  // A reference fits in a std::function without allocating.
  }

  /// Gives each thread at least this many values of its own, for use within one task.
  void reserve_scratch(std::size_t values);
  float* scratch(std::size_t thread) { return scratch_[thread].data(); }

 private:
  using Task = std::function<void(std::size_t item, std::size_t thread)>;

  void share_out(std::size_t count, const Task& task);
  void serve(std::size_t thread);
  void take_items(std::size_t thread);
  template <typename Condition>
  void await(const Condition& condition);
  void wake_all();
  void stop();

  // These two change only while no item is unfinished, and are read only by who has claimed one.
  const Task* task_ = nullptr;
  std::size_t count_ = 0;
  std::atomic<std::size_t> unclaimed_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Floats> scratch_;
  std::vector<std::thread> workers_;
};

}  // namespace calrt
