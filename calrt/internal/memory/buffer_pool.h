#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace calrt {

/// Hands out memory aligned to a cache line and takes it back for reuse, so that steady work
/// allocates nothing. It never holds more buffers than were once in use. Safe from any thread.
class BufferPool {
  struct Shelf;
  struct GiveBack {
    std::shared_ptr<Shelf> shelf;
    std::size_t capacity;
    void operator()(std::byte* memory) const noexcept;
  };

 public:
  /// It may outlive its pool.
  class Buffer {
   public:
    std::span<std::byte> bytes() const { return {memory_.get(), size_}; }

   private:
    friend class BufferPool;
    std::unique_ptr<std::byte, GiveBack> memory_;
    std::size_t size_ = 0;
  };

  BufferPool();

  /// Its content is unspecified.
  Buffer take(std::size_t size);

 private:
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace calrt
