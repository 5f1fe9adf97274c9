#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "files/descriptor.h"

namespace calrt {

/// Bytes that are put aside to be read later: a few in memory, and more in a file below $TMPDIR.
/// The file has no name, so nothing is left however the process ends.
class Spool {
 public:
  /// Sets the room aside at once. Io if there is not enough.
  explicit Spool(std::uint64_t capacity, std::uint64_t most_in_memory = 8 << 20);

  std::uint64_t size() const { return size_; }
  /// Starts again, in the same room.
  void clear() {
    memory_.clear();
    size_ = 0;
  }

  /// The caller keeps within the capacity, and within size().
  void append(std::span<const std::byte> bytes);
  void read_at(std::uint64_t offset, std::span<std::byte> bytes) const;

 private:
  std::vector<std::byte> memory_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

}  // namespace calrt
