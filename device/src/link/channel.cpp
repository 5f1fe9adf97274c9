#include "link/channel.h"

#include <cstring>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

// Enough to take a decode step's frames in one system call, and little to move afterwards.
constexpr std::size_t kReadAheadBytes = 4096;

void append_bytes(std::vector<std::byte>& to, ByteView bytes) {
  to.insert(to.end(), bytes.begin(), bytes.end());
}

}  // namespace

void FrameChannel::queue(FrameType type, ByteView fields, ByteView data) {
  FrameHeader header{.type = type,
                     .sequence = sent_++,
                     .field_bytes = static_cast<std::uint32_t>(fields.size()),
                     .data_bytes = static_cast<std::uint32_t>(data.size())};
  header.checksum = frame_checksum(header, fields, data);
  append_bytes(batch_, std::as_bytes(std::span(&header, 1)));
  append_bytes(batch_, fields);
  if (batch_.size() + data.size() <= kBatchBytes) {
    append_bytes(batch_, data);
  } else {
    send_batch(data);
  }
}

void FrameChannel::queue_encoded(FrameType type, ByteView data) {
  if (encoded_.size() > kMaxDescriptionBytes) {
    fail(ErrorCode::LimitExceeded, "a description takes {} with its images; a link carries {}",
         format_bytes(encoded_.size()), format_bytes(kMaxDescriptionBytes));
  }
  ByteView fields = encoded_;
  for (; fields.size() > kMaxFrameBytes; fields = fields.subspan(kMaxFrameBytes)) {
    queue(FrameType::Part, {}, fields.first(kMaxFrameBytes));
  }
  queue(type, fields, data);
  if (encoded_.size() > kMaxFrameBytes) encoded_ = std::vector<std::byte>();
}

void FrameChannel::flush() {
  if (!batch_.empty()) send_batch({});
}

void FrameChannel::send_batch(ByteView tail) {
  in_stream_ = true;
  stream_.send(batch_, tail, patience_);
  in_stream_ = false;
  batch_.clear();
}

Frame FrameChannel::receive(Patience first_byte) {
  FrameHeader header;
  fill(sizeof header, first_byte);
  std::memcpy(&header, inbox_.data() + begin_, sizeof header);
  if (header.magic != kFrameMagic) {
    fail(ErrorCode::DeviceLost, "the peer does not speak the CALRT link protocol");
  }
  const std::uint64_t size = std::uint64_t{header.field_bytes} + header.data_bytes;
  if (size > kMaxFrameBytes) {
    fail(ErrorCode::DeviceLost, "a frame claims {} bytes; the limit is {}", size, kMaxFrameBytes);
  }
  fill(sizeof header + size, patience_);
  const ByteView body = ByteView(inbox_).subspan(begin_ + sizeof header, size);
  const Frame frame{header.type, body.first(header.field_bytes), body.last(header.data_bytes)};
  if (header.checksum != frame_checksum(header, frame.fields, frame.data)) {
    fail(ErrorCode::DeviceLost, "frame {} has a wrong checksum", received_);
  }
  if (header.sequence != received_) {
    fail(ErrorCode::DeviceLost, "frame {} arrived in place of frame {}", header.sequence,
         received_);
  }
  ++received_;
  begin_ += sizeof header + size;
  return frame;
}

void FrameChannel::fill(std::size_t size, Patience first_byte) {
  if (end_ - begin_ >= size) return;
  if (begin_ > 0) {
    std::memmove(inbox_.data(), inbox_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
  }
  const std::size_t room = size + kReadAheadBytes;
  if (inbox_.size() < room) inbox_.resize(room);
  in_stream_ = true;
  while (end_ < size) {
    end_ += stream_.receive(std::span(inbox_).subspan(end_, room - end_),
                            end_ == 0 ? first_byte : patience_);
  }
  in_stream_ = false;
}

}  // namespace calrt
