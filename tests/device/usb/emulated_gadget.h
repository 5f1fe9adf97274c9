#pragma once

#include <umockdev.h>

#include <memory>
#include <string>

#include "calrt/device_io.h"
#include "link/byte_stream.h"
#include "link/usb/interface.h"

namespace calrt::test {

/// While it lives, libusb sees only emulated devices. Throws unless umockdev's library is
/// preloaded.
class EmulatedBus {
 public:
  EmulatedBus();
  EmulatedBus(const EmulatedBus&) = delete;
  EmulatedBus& operator=(const EmulatedBus&) = delete;
  ~EmulatedBus();

 private:
  friend class EmulatedGadget;
  UMockdevTestbed* testbed_ = nullptr;
  int ports_ = 0;
};

struct GadgetIdentity {
  std::uint16_t vendor = 0x1234;
  std::uint16_t product = 0xABCD;
  std::string serial = "first";
  std::string interface_name{kUsbInterfaceName};
  std::uint8_t protocol = kUsbProtocol;
};

/// What the kernel would have seen.
struct UsbTraffic {
  int requests = 0;  ///< Of any kind.
  int sessions = 0;
  int submitted = 0;
  int reaped = 0;
  int most_sending = 0;        ///< OUT transfers pending at once.
  int pending_at_release = 0;  ///< Transfers not yet reaped when the interface was released.
  bool claimed = false;
  std::size_t bytes_offered = 0;  ///< In OUT transfers.
  std::size_t bytes_taken = 0;
};

/// A high-speed device behind usbfs, which moves bulk data packet by packet as a bus does.
class EmulatedGadget {
 public:
  /// It serves `device`. With none, the test takes each session's end from take_stream().
  EmulatedGadget(EmulatedBus& bus, std::shared_ptr<DeviceIo> device,
                 const GadgetIdentity& identity = {});
  EmulatedGadget(const EmulatedGadget&) = delete;
  EmulatedGadget& operator=(const EmulatedGadget&) = delete;
  ~EmulatedGadget();

  std::unique_ptr<ByteStream> take_stream();
  UsbTraffic traffic() const;
  /// The file that stands for its node in /dev/bus/usb.
  std::string node_file() const;

  /// Until the next session, it takes only this many more bytes.
  void accept_only(std::size_t bytes);
  /// While frozen, it leaves control requests unanswered.
  void set_frozen(bool frozen);
  void stall(bool in_endpoint);
  void set_plugged(bool plugged);
  /// The oldest pending transfer completes just as the host starts to cancel.
  void complete_one_during_cancel();

 private:
  struct State;
  std::unique_ptr<State> state_;
  UMockdevTestbed* testbed_;
  UMockdevIoctlBase* handler_;
  std::string node_;
};

}  // namespace calrt::test
