#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

// This replaces the global operator new, so include it in only one file of a test program.
namespace calrt::test {

inline std::atomic<std::size_t> allocations_so_far = 0;
inline std::atomic<std::size_t> bytes_allocated_so_far = 0;

/// How many times any thread calls operator new while `work` runs.
template <typename Work>
std::size_t count_allocations(const Work& work) {
  const std::size_t before = allocations_so_far;
  work();
  return allocations_so_far - before;
}

inline void* counted_allocation(std::size_t size, std::align_val_t alignment) noexcept {
  ++allocations_so_far;
  bytes_allocated_so_far += size;
  void* memory = nullptr;
  const auto boundary = std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  return posix_memalign(&memory, boundary, size == 0 ? 1 : size) == 0 ? memory : nullptr;
}

}  // namespace calrt::test

// A sanitizer brings its own operators, none of which falls back on another, so each is here.
void* operator new(std::size_t size, std::align_val_t alignment) {
  if (void* const memory = calrt::test::counted_allocation(size, alignment)) return memory;
  throw std::bad_alloc();
}
void* operator new[](std::size_t size, std::align_val_t to) { return operator new(size, to); }
void* operator new(std::size_t size) { return operator new (size, std::align_val_t{1}); }
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return calrt::test::counted_allocation(size, std::align_val_t{1});
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
