#include "memory/buffer_pool.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "memory/cache_line.h"

namespace calrt {

struct BufferPool::Shelf {
  using Allocator = CacheLineAllocator<std::byte>;

  Shelf() = default;
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() {
    for (const auto block : idle) Allocator::deallocate(block.data(), block.size());
  }

  std::span<std::byte> take(std::size_t size) {
    const std::lock_guard lock(mutex);
    // The last to come back is the likeliest to be in the cache.
    const auto fitting = std::find_if(idle.rbegin(), idle.rend(),
                                      [size](const auto block) { return block.size() >= size; });
    if (fitting != idle.rend()) {
      const auto block = *fitting;
      idle.erase(std::next(fitting).base());
      return block;
    }
    if (idle.empty()) {
      idle.reserve(++blocks);  // So that giving back cannot fail.
    } else {
      Allocator::deallocate(idle.back().data(), idle.back().size());
      idle.pop_back();
    }
    return {Allocator::allocate(size), size};
  }

  std::mutex mutex;
  std::vector<std::span<std::byte>> idle;
  std::size_t blocks = 0;
};

void BufferPool::GiveBack::operator()(std::byte* memory) const noexcept {
  const std::lock_guard lock(shelf->mutex);
  shelf->idle.emplace_back(memory, capacity);
}

BufferPool::BufferPool() : shelf_(std::make_shared<Shelf>()) {}

BufferPool::Buffer BufferPool::take(std::size_t size) {
  const std::span<std::byte> block = shelf_->take(size);
  Buffer buffer;
  buffer.memory_ = {block.data(), GiveBack{shelf_, block.size()}};
  buffer.size_ = size;
  return buffer;
}

}  // namespace calrt
