#include "link/usb/host_stream.h"

#if CALRT_WITH_USB

#include <libusb.h>

#include <algorithm>
#include <array>
#include <thread>

#include "link/events.h"
#include "link/usb/bulk_stream.h"
#include "link/usb/interface.h"
#include "support/fail.h"

namespace calrt {
namespace {

// The USB specification's own bound for a control request with data.
constexpr Patience kControlPatience{5000};

// At close: for the last bytes to leave, and then for the kernel to give cancelled transfers back.
constexpr Patience kUsbLingerPatience{500};
constexpr Patience kUsbCancelPatience{5000};

void check_usb(int status, const UsbLink& link, std::string_view action) {
  if (status >= 0) return;
  switch (status) {
    case LIBUSB_ERROR_ACCESS:
      fail(ErrorCode::DeviceUnavailable,
           "no permission to open {}. Put this udev rule in /etc/udev/rules.d/70-calrt.rules, join "
           "the group plugdev and plug the device in again:\n  SUBSYSTEM==\"usb\", "
           "ATTR{{idVendor}}==\"{:04x}\", ATTR{{idProduct}}==\"{:04x}\", GROUP=\"plugdev\", "
           "MODE=\"0660\"",
           link.name(), link.vendor, link.product);
    case LIBUSB_ERROR_BUSY:
      fail(ErrorCode::DeviceBusy, "{} is busy with another program", link.name());
    case LIBUSB_ERROR_NO_DEVICE:
      fail(ErrorCode::DeviceLost, "the device was unplugged");
    default:
      fail(ErrorCode::DeviceLost, "cannot {} on {}: {}", action, link.name(),
           libusb_strerror(status));
  }
}

std::string_view describe_failure(libusb_transfer_status status) {
  switch (status) {
    case LIBUSB_TRANSFER_NO_DEVICE:
      return "the device was unplugged";
    case LIBUSB_TRANSFER_STALL:
      return "the device stalled an endpoint";
    case LIBUSB_TRANSFER_OVERFLOW:
      return "the device sent more than a transfer holds";
    default:
      return "a transfer failed; the device has gone, or its cable is bad";
  }
}

class UsbHostStream final : public BulkStream {
 public:
  explicit UsbHostStream(const UsbLink& link)
      : BulkStream(link.packet_bytes, kHostTransferBytes), link_(link) {
    for (Transfer& transfer : transfers_) {
      transfer.raw.reset(libusb_alloc_transfer(0));
      if (!transfer.raw) throw std::bad_alloc();
    }
    libusb_device_handle* opened = nullptr;
    check_usb(libusb_open(link.device.get(), &opened), link, "open the link");
    handle_.reset(opened);
    check_usb(libusb_claim_interface(opened, link.interface), link, "claim the interface");
    // Ends a stall from the last session, and puts both sides' data toggles back in step.
    for (const std::uint8_t endpoint : {link.out_endpoint, link.in_endpoint}) {
      check_usb(libusb_clear_halt(opened, endpoint), link, "clear an endpoint");
    }
  }

  // libusb owns a transfer and its buffer until its callback has run, cancelled or not.
  ~UsbHostStream() override {
    const auto senders = std::span(transfers_).subspan(kBulkTransfersInFlight);
    handle_events_until(kUsbLingerPatience, [&] {
      return !failure_.empty() || std::ranges::none_of(senders, &Transfer::pending);
    });
    // Newest first, or the later bytes of a frame could leave without the earlier.
    std::array<Transfer*, kTransfers> newest_first{};
    std::ranges::transform(transfers_, newest_first.begin(), [](Transfer& one) { return &one; });
    std::ranges::sort(newest_first, std::ranges::greater(), &Transfer::order);
    for (const Transfer* transfer : newest_first) {
      if (transfer->pending) libusb_cancel_transfer(transfer->raw.get());
    }
    handle_events_until(kUsbCancelPatience,
                        [&] { return std::ranges::none_of(transfers_, &Transfer::pending); });
    libusb_release_interface(handle_.get(), link_.interface);
  }

  // Not in the constructor, since only the destructor takes back a request that is given up.
  void begin_session() {
    Transfer& transfer = transfers_.front();
    for (const LinkDeadline deadline(kHandoverPatience); !deadline.passed();) {
      libusb_fill_control_setup(request_.data(), kUsbBeginRequestType, kUsbBeginRequest, 0,
                                link_.interface, 1);
      libusb_fill_control_transfer(transfer.raw.get(), handle_.get(), request_.data(),
                                   on_transfer_end, this, 0);
      launch(transfer);
      const std::optional<std::size_t> size = finish(0, kControlPatience);
      if (!size) check_usb(LIBUSB_ERROR_TIMEOUT, link_, "begin a session");
      if (size == 1U && request_.back() == 1) return;
      if (WaitWatch::given_up()) break;
      std::this_thread::sleep_for(kRetryInterval);
    }
    fail(ErrorCode::DeviceBusy, "{} is busy with a job whose client has left", link_.name());
  }

 private:
  struct Transfer {
    std::unique_ptr<libusb_transfer, void (*)(libusb_transfer*)> raw{nullptr, libusb_free_transfer};
    bool pending = false;
    std::uint64_t order = 0;
  };

  void start(std::size_t index, std::span<std::byte> bytes) override {
    Transfer& transfer = transfers_[index];
    // No timeout of libusb's: it would cancel one transfer midway and let the next run on.
    libusb_fill_bulk_transfer(transfer.raw.get(), handle_.get(),
                              receives(index) ? link_.in_endpoint : link_.out_endpoint,
                              reinterpret_cast<unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size()), on_transfer_end, this, 0);
    launch(transfer);
  }

  void launch(Transfer& transfer) {
    check_usb(libusb_submit_transfer(transfer.raw.get()), link_, "start a transfer");
    transfer.pending = true;
    transfer.order = ++started_;
  }

  std::optional<std::size_t> finish(std::size_t index, Patience patience) override {
    const Transfer& transfer = transfers_[index];
    await_unless_given_up(patience, [&](Patience slice) {
      return handle_events_until(slice, [&] { return !transfer.pending || !failure_.empty(); });
    });
    if (!transfer.pending && transfer.raw->status == LIBUSB_TRANSFER_COMPLETED) {
      return transfer.raw->actual_length;
    }
    if (!failure_.empty()) fail(ErrorCode::DeviceLost, "{}", failure_);
    failure_ = "a transfer timed out";
    return std::nullopt;
  }

  // Runs inside handle_events_until(): the context is this stream's alone.
  static void LIBUSB_CALL on_transfer_end(libusb_transfer* ended) {
    auto& stream = *static_cast<UsbHostStream*>(ended->user_data);
    for (Transfer& transfer : stream.transfers_) {
      if (transfer.raw.get() == ended) transfer.pending = false;
    }
    if (ended->status != LIBUSB_TRANSFER_COMPLETED && stream.failure_.empty()) {
      stream.failure_ = describe_failure(ended->status);
    }
  }

  template <typename Condition>
  bool handle_events_until(Patience patience, const Condition& holds) {
    const LinkDeadline deadline(patience);
    for (bool in_time = true; in_time && !holds(); in_time = !deadline.passed()) {
      const auto milliseconds = deadline.left().count();
      timeval left{.tv_sec = milliseconds / 1000, .tv_usec = milliseconds % 1000 * 1000};
      const int status =
          libusb_handle_events_timeout_completed(link_.context.get(), &left, nullptr);
      if (status != 0 && status != LIBUSB_ERROR_INTERRUPTED) failure_ = libusb_strerror(status);
    }
    return holds();
  }

  UsbLink link_;
  alignas(libusb_control_setup) std::array<unsigned char, LIBUSB_CONTROL_SETUP_SIZE + 1> request_{};
  std::array<Transfer, kTransfers> transfers_;
  // After the transfers, so that it is closed before they are freed.
  std::unique_ptr<libusb_device_handle, void (*)(libusb_device_handle*)> handle_{nullptr,
                                                                                 libusb_close};
  std::uint64_t started_ = 0;
  std::string_view failure_;  // The first, in static text.
};

}  // namespace

std::unique_ptr<ByteStream> open_usb_stream(const UsbLink& link) {
  auto stream = std::make_unique<UsbHostStream>(link);
  stream->begin_session();
  return stream;
}

}  // namespace calrt

#endif
