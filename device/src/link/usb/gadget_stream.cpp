#include "link/usb/gadget_stream.h"

#include <linux/aio_abi.h>
#include <linux/usb/functionfs.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "link/events.h"
#include "link/usb/bulk_stream.h"
#include "support/fail.h"

namespace calrt {
namespace {

// Endpoint files cannot be polled, and a plain read of one blocks. The kernel's own asynchronous
// I/O is the way to have several transfers in flight, with a deadline.
class GadgetStream final : public BulkStream {
 public:
  GadgetStream(int from_host, int to_host, std::size_t packet_bytes)
      : BulkStream(packet_bytes, kGadgetTransferBytes), from_host_(from_host), to_host_(to_host) {
    if (::syscall(SYS_io_setup, kTransfers, &context_) != 0) {
      fail(ErrorCode::DeviceLost, "cannot set up asynchronous I/O: {}", system_message());
    }
  }

  // io_destroy cancels the transfers in flight, and returns when they have ended.
  ~GadgetStream() override { ::syscall(SYS_io_destroy, context_); }

  void interrupt() noexcept override { interrupted_.raise(); }

  bool has_ended() const override {
    pollfd watched{.fd = interrupted_.descriptor(), .events = POLLIN};
    return await_events({&watched, 1}, Patience(0));
  }

 private:
  void start(std::size_t transfer, std::span<std::byte> bytes) override {
    iocb request{};
    request.aio_data = transfer;
    request.aio_lio_opcode = receives(transfer) ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE;
    request.aio_fildes = receives(transfer) ? from_host_ : to_host_;
    request.aio_buf = reinterpret_cast<std::uintptr_t>(bytes.data());
    request.aio_nbytes = bytes.size();
    request.aio_flags = IOCB_FLAG_RESFD;
    request.aio_resfd = ended_.descriptor();
    iocb* list = &request;
    moved_[transfer].reset();
    if (::syscall(SYS_io_submit, context_, 1L, &list) != 1) {
      fail(ErrorCode::DeviceLost, "cannot start a transfer: {}", system_message());
    }
  }

  std::optional<std::size_t> finish(std::size_t transfer, Patience patience) override {
    const LinkDeadline deadline(patience);
    while (!moved_[transfer]) {
      if (error_ != 0) fail(ErrorCode::DeviceLost, "a transfer failed: {}", system_message(error_));
      std::array<pollfd, 2> watched{{{.fd = interrupted_.descriptor(), .events = POLLIN},
                                     {.fd = ended_.descriptor(), .events = POLLIN}}};
      if (!await_events(watched, deadline.left())) return std::nullopt;
      if (watched[0].revents != 0) fail(ErrorCode::DeviceLost, "the session was ended");
      collect_results();
    }
    return moved_[transfer];
  }

  void collect_results() {
    ended_.clear();
    std::array<io_event, kTransfers> events{};
    timespec at_once{};
    const long count =
        ::syscall(SYS_io_getevents, context_, 0L, events.size(), events.data(), &at_once);
    if (count < 0) fail(ErrorCode::DeviceLost, "cannot collect transfers: {}", system_message());
    for (const io_event& event : std::span(events).first(count)) {
      if (event.res >= 0) {
        moved_[event.data] = event.res;
      } else {
        error_ = static_cast<int>(-event.res);
      }
    }
  }

  int from_host_;
  int to_host_;
  EventFlag ended_;
  EventFlag interrupted_;
  aio_context_t context_ = 0;
  std::array<std::optional<std::size_t>, kTransfers> moved_;
  int error_ = 0;
};

}  // namespace

std::unique_ptr<ByteStream> open_gadget_stream(const Descriptor& from_host,
                                               const Descriptor& to_host) {
  usb_endpoint_descriptor endpoint{};
  if (::ioctl(to_host.get(), FUNCTIONFS_ENDPOINT_DESC, &endpoint) != 0) {
    fail(ErrorCode::DeviceLost, "the endpoints are not enabled: {}", system_message());
  }
  // A controller may still hold bytes of the last session.
  for (const int file : {from_host.get(), to_host.get()}) ::ioctl(file, FUNCTIONFS_FIFO_FLUSH);
  return std::make_unique<GadgetStream>(from_host.get(), to_host.get(),
                                        std::size_t{endpoint.wMaxPacketSize});
}

}  // namespace calrt
