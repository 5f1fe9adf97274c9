#include "link/usb/bulk_stream.h"

#include <algorithm>

#include "link/events.h"
#include "support/fail.h"

namespace calrt {
namespace {

// Moves as much as fits from the front of `from` to the front of `to`.
std::size_t move_bytes(ByteView& from, std::span<std::byte> to) {
  const std::size_t size = std::min(from.size(), to.size());
  std::copy_n(from.begin(), size, to.begin());
  from = from.subspan(size);
  return size;
}

}  // namespace

BulkStream::BulkStream(std::size_t packet_bytes, std::size_t transfer_bytes)
    : packet_bytes_(packet_bytes),
      transfer_bytes_(transfer_bytes),
      buffers_(kTransfers * transfer_bytes) {
  if (packet_bytes == 0 || transfer_bytes % packet_bytes != 0) {
    fail(ErrorCode::DeviceUnavailable, "a bulk endpoint cannot have packets of {} bytes",
         packet_bytes);
  }
}

void BulkStream::send(ByteView head, ByteView tail, Patience patience) {
  bool ended = true;
  while (!head.empty() || !tail.empty() || !ended) {
    const std::size_t transfer = free_sender(patience);
    std::size_t size = move_bytes(head, buffer(transfer));
    size += move_bytes(tail, buffer(transfer).subspan(size));
    start(transfer, buffer(transfer).first(size));
    sending_[transfer] = size;
    ended = size == 0 || size % packet_bytes_ != 0;
  }
}

std::size_t BulkStream::receive(std::span<std::byte> bytes, Patience patience) {
  // Zero-length packets are no progress, and do not put the deadline off.
  const LinkDeadline deadline(patience);
  for (bool again = false; unread_.empty(); again = true) {
    for (std::size_t i = 0; i < kBulkTransfersInFlight; ++i) {
      const std::size_t transfer = (next_receiver_ + i) % kBulkTransfersInFlight;
      if (!listening_[transfer]) start(transfer, buffer(transfer));
      listening_[transfer] = true;
    }
    const auto size =
        again && deadline.passed() ? std::nullopt : finish(next_receiver_, deadline.left());
    if (!size) fail_stalled("waiting for the other end", patience);
    unread_ = buffer(next_receiver_).first(std::min(*size, transfer_bytes_));
    listening_[next_receiver_] = false;
    next_receiver_ = (next_receiver_ + 1) % kBulkTransfersInFlight;
  }
  return move_bytes(unread_, bytes);
}

std::span<std::byte> BulkStream::buffer(std::size_t transfer) {
  return std::span(buffers_).subspan(transfer * transfer_bytes_, transfer_bytes_);
}

std::size_t BulkStream::free_sender(Patience patience) {
  const std::size_t transfer = kBulkTransfersInFlight + next_sender_;
  if (const std::optional<std::size_t> size = sending_[transfer]) {
    const std::optional<std::size_t> moved = finish(transfer, patience);
    if (!moved) fail_stalled(fmt::format("{} bytes waited to be sent", *size), patience);
    if (moved != size) fail(ErrorCode::DeviceLost, "only {} of {} bytes were sent", *moved, *size);
    sending_[transfer].reset();
  }
  next_sender_ = (next_sender_ + 1) % kBulkTransfersInFlight;
  return transfer;
}

}  // namespace calrt
