#pragma once

#include <algorithm>
#include <cerrno>
#include <deque>
#include <functional>
#include <limits>
#include <span>

namespace calrt::test {

inline constexpr std::size_t kPacketBytes = 512;

/// One side's pending transfer.
struct BusTransfer {
  const void* owner = nullptr;
  std::span<std::byte> bytes;
  std::function<void(int status, std::size_t moved)> end;
  std::size_t moved = 0;
};

/// One direction of a bulk pipe. A receiving transfer ends when it is full or on a short packet,
/// and at no other time: a sender that leaves out a zero-length packet is not heard.
struct BulkPipe {
  std::deque<BusTransfer> sending;
  std::deque<BusTransfer> receiving;
  std::size_t allowance = std::numeric_limits<std::size_t>::max();
  std::size_t moved = 0;

  void move_packets() {
    while (!sending.empty() && !receiving.empty()) {
      BusTransfer& from = sending.front();
      BusTransfer& to = receiving.front();
      const std::size_t size = std::min(kPacketBytes, from.bytes.size() - from.moved);
      if (size > allowance) return;
      if (size > to.bytes.size() - to.moved) return end_first(receiving, -EOVERFLOW);
      std::copy_n(from.bytes.begin() + from.moved, size, to.bytes.begin() + to.moved);
      allowance -= size;
      moved += size;
      from.moved += size;
      to.moved += size;
      if (from.moved == from.bytes.size()) end_first(sending, 0);
      if (size < kPacketBytes || to.moved == to.bytes.size()) end_first(receiving, 0);
    }
  }

  static void end_first(std::deque<BusTransfer>& queue, int status) {
    queue.front().end(status, queue.front().moved);
    queue.pop_front();
  }

  static void end_all(std::deque<BusTransfer>& queue, int status) {
    while (!queue.empty()) end_first(queue, status);
  }
};

}  // namespace calrt::test
