#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace calrt {

/// A vector load that straddles two cache lines costs two.
template <typename Value>
struct CacheLineAllocator {
  using value_type = Value;
  static constexpr std::align_val_t kLine{64};

  CacheLineAllocator() = default;
  template <typename Other>
  explicit CacheLineAllocator(const CacheLineAllocator<Other>& /*other*/) {}

  static Value* allocate(std::size_t count) {
    return static_cast<Value*>(::operator new(count * sizeof(Value), kLine));
  }
  static void deallocate(Value* values, std::size_t /*count*/) { ::operator delete(values, kLine); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <typename Value>
using AlignedVector = std::vector<Value, CacheLineAllocator<Value>>;

}  // namespace calrt
