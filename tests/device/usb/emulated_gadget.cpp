#include "device/usb/emulated_gadget.h"

#include <linux/usbdevice_fs.h>
#include <sys/ioctl.h>

#include <condition_variable>
#include <cstring>
#include <mutex>
#include <utility>

#include "device/usb/packet_bus.h"
#include "link/session_thread.h"
#include "link/usb/bulk_stream.h"
#include "support/fail.h"

namespace calrt::test {
namespace {

// A copy of some of the calling program's memory, which umockdev writes back.
using Memory = std::shared_ptr<UMockdevIoctlData>;

Memory follow(UMockdevIoctlData* pointers, std::size_t offset, std::size_t size) {
  return {umockdev_ioctl_data_resolve(pointers, offset, size, nullptr), g_object_unref};
}

std::vector<std::uint8_t> descriptors_of(const GadgetIdentity& identity) {
  std::vector<std::uint8_t> interface = usb_interface_descriptors(UsbSpeed::High);
  interface.at(7) = identity.protocol;
  const auto low = [](std::size_t value) { return static_cast<std::uint8_t>(value); };
  std::vector<std::uint8_t> bytes{// The device: USB 2.0, one configuration.
                                  18, 1, 0, 2, 0, 0, 0, 64, low(identity.vendor),
                                  low(identity.vendor >> 8), low(identity.product),
                                  low(identity.product >> 8), 0, 1, 0, 0, 0, 1,
                                  // The configuration: one interface.
                                  9, 2, low(9 + interface.size()), 0, 1, 1, 0, 0x80, 50};
  for (const std::uint8_t byte : interface) bytes.push_back(byte);
  return bytes;
}

}  // namespace

struct EmulatedGadget::State {
  // The gadget's end of a session, with this bus in place of the kernel's asynchronous I/O.
  class Stream final : public BulkStream {
   public:
    explicit Stream(State& state) : BulkStream(kPacketBytes, kGadgetTransferBytes), state_(state) {}
    ~Stream() override {
      const std::lock_guard lock(state_.mutex);
      for (auto* queue : {&state_.out.receiving, &state_.in.sending}) {
        std::erase_if(*queue, [this](const BusTransfer& one) { return one.owner == this; });
      }
    }

    void interrupt() noexcept override {
      const std::lock_guard lock(state_.mutex);
      interrupted_ = true;
      state_.changed.notify_all();
    }

   private:
    void start(std::size_t transfer, std::span<std::byte> bytes) override {
      if (bytes.size() > 16384) fail(ErrorCode::DeviceLost, "the controller takes 16 KiB at most");
      const std::lock_guard lock(state_.mutex);
      moved_[transfer].reset();
      (receives(transfer) ? state_.out.receiving : state_.in.sending)
          .push_back({this, bytes, [this, transfer](int, std::size_t n) { moved_[transfer] = n; }});
      state_.move_packets();
    }

    std::optional<std::size_t> finish(std::size_t transfer, Patience patience) override {
      std::unique_lock lock(state_.mutex);
      state_.changed.wait_for(lock, patience, [&] { return moved_[transfer] || interrupted_; });
      if (interrupted_) fail(ErrorCode::DeviceLost, "the session was ended");
      return moved_[transfer];
    }

    State& state_;
    std::array<std::optional<std::size_t>, kTransfers> moved_;
    bool interrupted_ = false;
  };

  void move_packets() {
    if (out_stalled) BulkPipe::end_all(out.sending, -EPIPE);
    if (in_stalled) BulkPipe::end_all(in.receiving, -EPIPE);
    out.move_packets();
    in.move_packets();
    changed.notify_all();
  }

  // Returns 0 or an errno.
  int handle(UMockdevIoctlClient* client) {
    std::unique_lock lock(mutex);
    ++traffic.requests;
    UMockdevIoctlData* argument = umockdev_ioctl_client_get_arg(client);
    const unsigned long request = umockdev_ioctl_client_get_request(client);
    if (request == USBDEVFS_REAPURBNDELAY) return reap(argument, lock);
    if (request == USBDEVFS_RELEASEINTERFACE) return release(client);
    if (!plugged) return ENODEV;
    switch (request) {
      case USBDEVFS_GET_CAPABILITIES: {
        const std::uint32_t capabilities = USBDEVFS_CAP_ZERO_PACKET |
                                           USBDEVFS_CAP_BULK_SCATTER_GATHER |
                                           USBDEVFS_CAP_REAP_AFTER_DISCONNECT;
        std::memcpy(follow(argument, 0, 4)->data, &capabilities, 4);
        return 0;
      }
      case USBDEVFS_CLAIMINTERFACE:
        if (claimer != nullptr) return EBUSY;
        claimer = client;
        return 0;
      case USBDEVFS_CLEAR_HALT:
        ((follow(argument, 0, 4)->data[0] & 0x80) != 0 ? in_stalled : out_stalled) = false;
        return 0;
      case USBDEVFS_SUBMITURB:
        return submit(follow(argument, 0, sizeof(usbdevfs_urb)), lock);
      case USBDEVFS_DISCARDURB:
        return discard(*reinterpret_cast<void**>(argument->data));
      default:
        return ENOTTY;
    }
  }

  int release(UMockdevIoctlClient* client) {
    if (client != claimer) return EINVAL;
    claimer = nullptr;
    traffic.pending_at_release += traffic.submitted - traffic.reaped;
    return 0;
  }

  int submit(const Memory& memory, std::unique_lock<std::mutex>& lock) {
    auto& urb = *reinterpret_cast<usbdevfs_urb*>(memory->data);
    const std::size_t size = urb.buffer_length;
    const Memory buffer =
        size > 0 ? follow(memory.get(), offsetof(usbdevfs_urb, buffer), size) : nullptr;
    BusTransfer transfer{
        .owner = reinterpret_cast<void*>(memory->client_addr),
        .bytes = {buffer ? reinterpret_cast<std::byte*>(buffer->data) : nullptr, size},
        .end = [this, memory, &urb](int status, std::size_t moved) {
          urb.status = status;
          urb.actual_length = static_cast<int>(moved);
          ended.push_back(memory);
        }};
    ++traffic.submitted;
    if (urb.type == USBDEVFS_URB_TYPE_CONTROL && frozen) {
      unanswered.push_back(std::move(transfer));
    } else if (urb.type == USBDEVFS_URB_TYPE_CONTROL) {
      const std::array<std::uint8_t, 8> begin{0xC1, 1, 0, 0, 0, 0, 1, 0};
      const bool known = std::memcmp(buffer->data, begin.data(), begin.size()) == 0;
      if (known) buffer->data[begin.size()] = begin_session(lock) ? 1 : 0;
      transfer.end(known ? 0 : -EPIPE, known ? 1 : 0);
    } else if ((urb.endpoint & 0x80) != 0) {
      in.receiving.push_back(std::move(transfer));
    } else {
      out.sending.push_back(std::move(transfer));
      traffic.bytes_offered += size;
      traffic.most_sending = std::max(traffic.most_sending, static_cast<int>(out.sending.size()));
    }
    move_packets();
    return 0;
  }

  bool begin_session(std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    if (sessions) sessions->interrupt();
    const bool idle = !sessions || sessions->idle_within(Patience(100));
    if (idle && sessions) sessions->start(std::make_unique<Stream>(*this));
    lock.lock();
    out.allowance = BulkPipe().allowance;
    traffic.sessions += idle ? 1 : 0;
    return idle;
  }

  int discard(const void* urb) {
    if (std::exchange(completes_during_cancel, false)) BulkPipe::end_first(out.sending, 0);
    for (auto* queue : {&out.sending, &in.receiving, &unanswered}) {
      const auto found = std::ranges::find(*queue, urb, &BusTransfer::owner);
      if (found == queue->end()) continue;
      found->end(-ENOENT, found->moved);
      queue->erase(found);
      return 0;
    }
    return EINVAL;
  }

  int reap(UMockdevIoctlData* argument, std::unique_lock<std::mutex>& lock) {
    // The emulated node is always ready, so a host that waits would spin.
    if (found_none) changed.wait_for(lock, Patience(5), [&] { return !ended.empty(); });
    found_none = ended.empty();
    if (found_none) return plugged ? EAGAIN : ENODEV;
    umockdev_ioctl_data_set_ptr(follow(argument, 0, sizeof(void*)).get(), 0, ended.front().get());
    ended.pop_front();
    ++traffic.reaped;
    return 0;
  }

  std::mutex mutex;
  std::condition_variable changed;
  BulkPipe out;
  BulkPipe in;
  std::deque<Memory> ended;
  UsbTraffic traffic;
  UMockdevIoctlClient* claimer = nullptr;
  std::deque<BusTransfer> unanswered;
  bool frozen = false;
  bool plugged = true;
  bool out_stalled = false;
  bool in_stalled = false;
  bool completes_during_cancel = false;
  bool found_none = false;
  std::optional<SessionThread> sessions;
};

EmulatedBus::EmulatedBus() : testbed_(umockdev_testbed_new()) {
  // Without this, the tests would look at this machine's real devices.
  if (umockdev_in_mock_environment() == FALSE) {
    g_object_unref(testbed_);
    fail(ErrorCode::Usage, "run this suite through ctest, or as umockdev-wrapper test-usb");
  }
}

EmulatedBus::~EmulatedBus() { g_object_unref(testbed_); }

EmulatedGadget::EmulatedGadget(EmulatedBus& bus, std::shared_ptr<DeviceIo> device,
                               const GadgetIdentity& identity)
    : state_(std::make_unique<State>()),
      testbed_(bus.testbed_),
      handler_(umockdev_ioctl_base_new()) {
  if (device) state_->sessions.emplace(std::move(device));
  const int port = ++bus.ports_;
  node_ = fmt::format("/dev/bus/usb/001/{:03}", port + 1);
  std::string hex;
  for (const std::uint8_t byte : descriptors_of(identity)) hex += fmt::format("{:02X}", byte);
  const std::string record = fmt::format(
      "P: /devices/usb1/1-{0}\nN: {1}={3}\nE: SUBSYSTEM=usb\nE: DEVTYPE=usb_device\n"
      "E: DEVNAME=/dev/{1}\nA: busnum=1\\n\nA: devnum={2}\\n\nA: speed=480\\n\n"
      "A: bConfigurationValue=1\\n\nH: descriptors={3}\nA: serial={4}\\n\n"
      "A: 1-{0}:1.0/interface={5}\\n\n",
      port, node_.substr(std::strlen("/dev/")), port + 1, hex, identity.serial,
      identity.interface_name);

  using Handler = gboolean (*)(UMockdevIoctlBase*, UMockdevIoctlClient*, State*);
  const Handler on_ioctl = [](UMockdevIoctlBase*, UMockdevIoctlClient* client, State* state) {
    const int error = state->handle(client);
    umockdev_ioctl_client_complete(client, error == 0 ? 0 : -1, error);
    return gboolean{TRUE};
  };
  g_signal_connect(handler_, "handle-ioctl", G_CALLBACK(on_ioctl), state_.get());
  if (umockdev_testbed_add_from_string(testbed_, record.c_str(), nullptr) == FALSE ||
      umockdev_testbed_attach_ioctl(testbed_, node_.c_str(), handler_, nullptr) == FALSE) {
    fail(ErrorCode::Internal, "umockdev refused the device {}", node_);
  }
}

EmulatedGadget::~EmulatedGadget() {
  umockdev_testbed_detach_ioctl(testbed_, node_.c_str(), nullptr);
  g_object_unref(handler_);
}

std::unique_ptr<ByteStream> EmulatedGadget::take_stream() {
  return std::make_unique<State::Stream>(*state_);
}

UsbTraffic EmulatedGadget::traffic() const {
  const std::lock_guard lock(state_->mutex);
  UsbTraffic traffic = state_->traffic;
  traffic.claimed = state_->claimer != nullptr;
  traffic.bytes_taken = state_->out.moved;
  return traffic;
}

std::string EmulatedGadget::node_file() const {
  const std::shared_ptr<char> root(umockdev_testbed_get_root_dir(testbed_), g_free);
  return root.get() + node_;
}

void EmulatedGadget::accept_only(std::size_t bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->out.allowance = bytes;
  state_->move_packets();
}

void EmulatedGadget::set_frozen(bool frozen) {
  const std::lock_guard lock(state_->mutex);
  state_->frozen = frozen;
}

void EmulatedGadget::stall(bool in_endpoint) {
  const std::lock_guard lock(state_->mutex);
  (in_endpoint ? state_->in_stalled : state_->out_stalled) = true;
  state_->move_packets();
}

void EmulatedGadget::set_plugged(bool plugged) {
  const std::lock_guard lock(state_->mutex);
  state_->plugged = plugged;
  BulkPipe::end_all(state_->out.sending, -ESHUTDOWN);
  BulkPipe::end_all(state_->in.receiving, -ESHUTDOWN);
}

void EmulatedGadget::complete_one_during_cancel() {
  const std::lock_guard lock(state_->mutex);
  state_->completes_during_cancel = true;
}

}  // namespace calrt::test
