#include "backends/reference/worker_pool.h"

#include <algorithm>
#include <chrono>

#include <hwy/cache_control.h>

#include "support/fail.h"

namespace calrt {

WorkerPool::WorkerPool(std::size_t threads) : scratch_(threads) {
  try {
    while (size() < threads) workers_.emplace_back(&WorkerPool::serve, this, size());
  } catch (const std::exception& error) {
    stop();
    fail(ErrorCode::DeviceUnavailable,
         "the reference device cannot start {} threads: {}; ask for fewer with reference:threads=N",
         threads, error.what());
  }
}

WorkerPool::~WorkerPool() { stop(); }

template <typename Condition>
void WorkerPool::await(const Condition& condition) {
  // A job's loops follow each other within microseconds, and waking a thread takes tens of them.
  constexpr std::chrono::microseconds kPatience{100};
  const auto give_up = std::chrono::steady_clock::now() + kPatience;
  while (std::chrono::steady_clock::now() < give_up) {
    if (condition()) return;
    hwy::Pause();  // Leaves the core to its other hardware thread, which may be the one awaited.
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, condition);
}

void WorkerPool::share_out(std::size_t count, const Task& task) {
  task_ = &task;
  count_ = count;
  unfinished_ = count;
  unclaimed_ = count;
  wake_all();
  take_items(0);
  await([this] { return unfinished_ == 0; });
}

void WorkerPool::reserve_scratch(std::size_t values) {
  for (Floats& scratch : scratch_) scratch.resize(std::max(scratch.size(), values));
}

void WorkerPool::serve(std::size_t thread) {
  while (!stopping_) {
    take_items(thread);
    await([this] { return unclaimed_ > 0 || stopping_; });
  }
}

void WorkerPool::take_items(std::size_t thread) {
  for (std::size_t left = unclaimed_; left > 0; left = unclaimed_) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    (*task_)(count_ - left, thread);
    if (--unfinished_ == 0 && thread != 0) wake_all();
  }
}

void WorkerPool::wake_all() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void WorkerPool::stop() {
  stopping_ = true;
  wake_all();
  for (std::thread& worker : workers_) worker.join();
}

}  // namespace calrt
