#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "link/frame.h"

namespace calrt {

/// A peer that says `input` and then hangs up, so that either end can be driven from memory.
class MemoryStream final : public ByteStream {
 public:
  /// `input` must outlive the stream. What is sent is added to `output`, if there is one.
  explicit MemoryStream(ByteView input, std::vector<std::byte>* output = nullptr)
      : input_(input), output_(output) {}

  void send(ByteView head, ByteView tail, Patience /*patience*/) override {
    if (output_ == nullptr) return;
    for (const ByteView part : {head, tail}) {
      output_->insert(output_->end(), part.begin(), part.end());
    }
  }

  std::size_t receive(std::span<std::byte> bytes, Patience /*patience*/) override {
    if (input_.empty()) throw Error(ErrorCode::DeviceLost, "the connection was closed");
    const std::size_t size = std::min(bytes.size(), input_.size());
    std::memcpy(bytes.data(), input_.data(), size);
    input_ = input_.subspan(size);
    return size;
  }

 private:
  ByteView input_;
  std::vector<std::byte>* output_;
};

/// Repairs each whole frame's magic, number and checksum, so that a fuzzer's changes get past them.
inline void reseal_frames(std::span<std::byte> bytes) {
  FrameHeader header;
  for (std::uint64_t sequence = 0; bytes.size() >= sizeof header; ++sequence) {
    std::memcpy(&header, bytes.data(), sizeof header);
    const std::span<std::byte> body = bytes.subspan(sizeof header);
    const std::uint64_t size = std::uint64_t{header.field_bytes} + header.data_bytes;
    if (size > body.size()) return;
    header.magic = kFrameMagic;
    header.sequence = sequence;
    header.checksum = frame_checksum(header, body.first(header.field_bytes),
                                     body.subspan(header.field_bytes, header.data_bytes));
    std::memcpy(bytes.data(), &header, sizeof header);
    bytes = body.subspan(size);
  }
}

}  // namespace calrt
