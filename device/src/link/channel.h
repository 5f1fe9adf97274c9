#pragma once

#include <vector>

#include "calls/wire.h"
#include "link/frame.h"

namespace calrt {

/// Frames over a stream, numbered and checked. It throws as the stream does, and DeviceLost for
/// bytes that are no sound frame.
class FrameChannel {
 public:
  /// The stream must outlive the channel.
  FrameChannel(ByteStream& stream, Patience patience) : stream_(stream), patience_(patience) {}

  /// Adds a frame to the batch, which leaves when it is full or at flush(). `fields` and `data`
  /// together are at most kMaxFrameBytes.
  void queue(FrameType type, ByteView fields = {}, ByteView data = {});

  /// Queues a frame whose fields are `value`, behind Part frames if they need any.
  template <typename Value>
  void queue_value(FrameType type, const Value& value, ByteView data = {}) {
    encoded_.clear();
    WireWriter(encoded_, version_).put(value);
    queue_encoded(type, data);
  }

  void flush();

  /// The next frame, valid until the next receive(). Its first byte may take `first_byte`.
  Frame receive(Patience first_byte);

  /// The value that a frame's fields hold.
  template <typename Value>
  void decode(ByteView fields, Value& value) const {
    WireReader reader(fields, ErrorCode::DeviceLost, "a frame is malformed", version_);
    reader.read(value);
    reader.finish();
  }

  template <typename Value>
  Value decode(ByteView fields) const {
    Value value{};
    decode(fields, value);
    return value;
  }

  /// A channel starts in version 1, which every peer speaks.
  void set_version(std::uint32_t version) { version_ = version; }
  bool may_skip(const Frame& frame) const {
    return version_ > kFirstLinkVersion && frame.type >= FrameType::FirstNote;
  }

  /// Numbers the frames from 0 again.
  void start_over() { sent_ = received_ = 0; }

  /// After an exception: whether it was the stream's, so that nothing more can be sent.
  bool stream_failed() const { return in_stream_; }

 private:
  void queue_encoded(FrameType type, ByteView data);
  void send_batch(ByteView tail);
  void fill(std::size_t size, Patience first_byte);

  ByteStream& stream_;
  Patience patience_;
  std::uint32_t version_ = kFirstLinkVersion;
  bool in_stream_ = false;
  std::vector<std::byte> encoded_;
  std::vector<std::byte> batch_;
  std::uint64_t sent_ = 0;

  std::vector<std::byte> inbox_;  ///< [begin_, end_) has arrived and is not yet handed out.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace calrt
