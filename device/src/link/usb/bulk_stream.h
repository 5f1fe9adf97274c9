#pragma once

#include <array>
#include <optional>
#include <vector>

#include "link/byte_stream.h"

namespace calrt {

/// The most that one transfer holds: a multiple of every packet size, so that a receiving one
/// cannot overflow. Some device controllers take no more than 16 KiB at once.
inline constexpr std::size_t kHostTransferBytes = 64U << 10;
inline constexpr std::size_t kGadgetTransferBytes = 16U << 10;
/// In each direction: the bus stays busy while finished transfers are handled.
inline constexpr std::size_t kBulkTransfersInFlight = 4;

/// A stream over a pair of bulk endpoints, the same on host and gadget. Each send() ends in a short
/// or a zero-length packet, which is what completes the peer's transfer. Nothing is ever sent
/// twice: any failure ends the stream.
///
/// A derived class carries out the transfers, and ends them all in its destructor.
class BulkStream : public ByteStream {
 public:
  void send(ByteView head, ByteView tail, Patience patience) final;
  std::size_t receive(std::span<std::byte> bytes, Patience patience) final;

 protected:
  /// Transfers are numbered from 0; the first half receive.
  static constexpr std::size_t kTransfers = 2 * kBulkTransfersInFlight;
  static constexpr bool receives(std::size_t transfer) { return transfer < kBulkTransfersInFlight; }

  BulkStream(std::size_t packet_bytes, std::size_t transfer_bytes);

  virtual void start(std::size_t transfer, std::span<std::byte> bytes) = 0;

  /// The bytes that a started transfer moved; empty if it has not ended within `patience`.
  /// DeviceLost if it failed, or has not ended and another failed.
  virtual std::optional<std::size_t> finish(std::size_t transfer, Patience patience) = 0;

 private:
  std::span<std::byte> buffer(std::size_t transfer);
  /// The next sending transfer, once it is free.
  std::size_t free_sender(Patience patience);

  std::size_t packet_bytes_;
  std::size_t transfer_bytes_;
  std::vector<std::byte> buffers_;

  std::array<std::optional<std::size_t>, kTransfers> sending_;  ///< The size of each in flight.
  std::size_t next_sender_ = 0;

  std::array<bool, kBulkTransfersInFlight> listening_{};
  std::size_t next_receiver_ = 0;
  ByteView unread_;
};

}  // namespace calrt
