#pragma once

#include <cstddef>
#include <span>

#include "link/bounds.h"

namespace calrt {

using ByteView = std::span<const std::byte>;

/// A connection that keeps bytes in order. Its calls throw DeviceTimeout when nothing has moved
/// for `patience` or a WaitWatch gives up, and DeviceLost when it is closed or broken. After either
/// it is of no more use.
class ByteStream {
 public:
  ByteStream() = default;
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  virtual ~ByteStream() = default;

  /// Sends all of `head`, then all of `tail`. They reach the peer without any further call.
  virtual void send(ByteView head, ByteView tail, Patience patience) = 0;

  /// Fills the start of `bytes`, and returns how much: at least one byte.
  virtual std::size_t receive(std::span<std::byte> bytes, Patience patience) = 0;

  /// On a server's streams: makes calls that would block fail, now and later. Any thread may call.
  virtual void interrupt() noexcept {}

  /// On a server's streams: whether the peer has hung up or interrupt() was called, although bytes
  /// may still be unread. Any thread may ask.
  virtual bool has_ended() const { return false; }
};

}  // namespace calrt
