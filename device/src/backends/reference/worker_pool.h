#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace calrt {

/// Shares out loops between the calling thread and its own, which sleep when there is no work.
class WorkerPool {
 public:
  /// `thread` is below size(), and no two calls that run at once have the same. Must not throw.
  using Task = std::function<void(std::size_t item, std::size_t thread)>;

  /// `threads` counts the caller's.
  explicit WorkerPool(std::size_t threads);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  std::size_t size() const { return workers_.size() + 1; }

  /// Returns when `task` has run for every item below `count`.
  void for_each(std::size_t count, const Task& task);

 private:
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
  std::vector<std::thread> workers_;
};

}  // namespace calrt
