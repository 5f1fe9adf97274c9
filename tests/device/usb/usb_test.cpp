// Real libusb and the real server, with umockdev between them.
#include <sys/fsuid.h>

#include <algorithm>
#include <future>
#include <thread>

#include "calrt/device/fake.h"
#include "device/link/any_transport.h"
#include "device/link/giving_up.h"
#include "device/link/plain_device.h"
#include "device/link/samples.h"
#include "device/usb/emulated_gadget.h"
#include "link/usb/bulk_stream.h"
#include "link/usb/host_stream.h"

namespace calrt::test {
namespace {

Availability probe_usb_backend() {
  const DeviceRegistry registry = DeviceRegistry::builtin();
  return std::ranges::find(registry.backends(), "usb", &Backend::name)->probe();
}

struct RawUsbLink {
  EmulatedBus bus;
  EmulatedGadget gadget{bus, nullptr};
  std::unique_ptr<ByteStream> host = open_usb_stream(find_usb_links({}).at(0));
  std::unique_ptr<ByteStream> far_end = gadget.take_stream();
};

struct ServedOverUsb {
  EmulatedBus bus;
  std::shared_ptr<PlainDevice> device = std::make_shared<PlainDevice>();
  EmulatedGadget gadget{bus, device};
  Bytes word = Bytes(4);
};

TEST_CASE("the fake device conforms over usb, gives the formula's tokens and is deployed once") {
  EmulatedBus bus;
  const EmulatedGadget gadget(bus, std::make_shared<FakeDevice>());
  check_conforms("usb");
  check_deploys_once("usb");
  CHECK(gadget.traffic().pending_at_release == 0);
}

TEST_CASE("discovery finds only link interfaces, and sends nothing to any other device") {
  EmulatedBus bus;
  const EmulatedGadget stranger(bus, nullptr, {.serial = "stranger", .protocol = 0});
  const EmulatedGadget lookalike(bus, std::make_shared<PlainDevice>(),
                                 {.product = 0x0010, .serial = "alike", .interface_name = "Debug"});
  CHECK_FALSE(probe_usb_backend().available);
  CHECK_ERROR(open_device("usb"), DeviceUnavailable, "no USB device", "--usb-gadget");
  CHECK_ERROR(open_device("usb:vid=1234,pid=abcd"), DeviceUnavailable, "matches the options");

  const EmulatedGadget first(bus, std::make_shared<PlainDevice>());
  const EmulatedGadget second(bus, std::make_shared<PlainDevice>(),
                              {.vendor = 0x99, .serial = "b 2"});
  CHECK_CONTAINS(probe_usb_backend().detail, "1234:abcd at port 1-3 with serial");
  CHECK_ERROR(open_device("usb"), DeviceUnavailable, "several", "first", "b 2");
  CHECK(first.traffic().requests + second.traffic().requests == 0);

  for (const char* uri : {"usb:serial=b 2", "usb:vid=0099", "usb:vid=0x99,pid=ABCD"}) {
    CHECK(open_device(uri)->capabilities().name == "plain");
  }
  CHECK(second.traffic().sessions == 3);
  CHECK(first.traffic().requests + lookalike.traffic().requests == 0);
  open_device("usb:vid=1234,pid=0010");
  CHECK(lookalike.traffic().sessions == 1);
  CHECK(stranger.traffic().requests == 0);
  CHECK_ERROR(open_device("usb:vid=12345"), Usage, "vid", "hexadecimal");
}

TEST_CASE_FIXTURE(RawUsbLink, "messages keep their boundaries, whatever their last packet holds") {
  const std::vector<std::size_t> sizes{511, 512, 513, 1536, kGadgetTransferBytes, 1};
  const auto check_direction = [&](ByteStream& from, ByteStream& to) {
    std::jthread sender([&] {
      for (const std::size_t size : sizes) from.send(Bytes(size, std::byte(size)), {}, kAmpleTime);
    });
    Bytes bytes(2 * kHostTransferBytes);
    for (const std::size_t size : sizes) {
      CHECK(to.receive(bytes, kAmpleTime) == size);
      CHECK(bytes[size - 1] == std::byte(size));
    }
  };
  check_direction(*host, *far_end);
  check_direction(*far_end, *host);
}

TEST_CASE_FIXTURE(RawUsbLink, "long messages pass a controller that takes 16 KiB at once") {
  for (const std::size_t size : {16385, 32768, 65536, 300'000}) {
    CAPTURE(size);
    Bytes sent(size);
    for (std::size_t i = 0; i < size; ++i) sent[i] = std::byte(i % 251);
    const auto passed = [&](ByteStream& from, ByteStream& to) {
      const std::jthread sender([&] { from.send(sent, {}, kAmpleTime); });
      Bytes received(size);
      for (std::span<std::byte> rest = received; !rest.empty();) {
        rest = rest.subspan(to.receive(rest, kAmpleTime));
      }
      return received == sent;
    };
    CHECK(passed(*host, *far_end));
    CHECK(passed(*far_end, *host));
  }
}

TEST_CASE_FIXTURE(RawUsbLink, "closing takes back four pending transfers, one of which completes") {
  host->send(Bytes(3 * kHostTransferBytes), Bytes(1), kAmpleTime);
  CHECK(gadget.traffic().most_sending == 4);
  gadget.complete_one_during_cancel();
  host.reset();
  const UsbTraffic traffic = gadget.traffic();
  CHECK(traffic.submitted == 1 + 4);
  CHECK(traffic.reaped == traffic.submitted);
  CHECK(traffic.pending_at_release == 0);
  CHECK_FALSE(traffic.claimed);
}

TEST_CASE_FIXTURE(ServedOverUsb, "a timeout halfway through a transfer fails the link") {
  const auto client = open_device("usb:timeout=1");
  client->attach({});
  const UsbTraffic before = gadget.traffic();
  gadget.accept_only(512);
  // With their headers and fields, this write and this read are 1,024 bytes.
  client->write({}, Bytes(1024 - 60 - 80));
  CHECK_ERROR(client->read({}, word), DeviceTimeout, "usb: read: nothing moved for 1 s");
  gadget.accept_only(1 << 20);
  CHECK_ERROR(client->read({}, word), DeviceLost, "reset the device");
  CHECK(gadget.traffic().bytes_offered - before.bytes_offered == 1024);
  CHECK(gadget.traffic().bytes_taken - before.bytes_taken == 512);

  client->reset();
  client->attach({});
  CHECK(device->take_log() == "attach reset attach");
}

TEST_CASE_FIXTURE(ServedOverUsb, "a stall or an unplugging is an error, and reset() gets over it") {
  const auto client = open_device("usb");
  for (const bool in_endpoint : {false, true}) {
    gadget.stall(in_endpoint);
    CHECK_ERROR(client->attach({}), DeviceLost, "stalled");
    client->reset();
    client->attach({});
  }
  device->before = [&](std::string_view call) {
    if (call == "read") gadget.set_plugged(false);
  };
  CHECK_ERROR(client->read({}, word), DeviceLost, "unplugged");
  const std::jthread hand([&] {
    std::this_thread::sleep_for(3 * kRetryInterval);
    gadget.set_plugged(true);
  });
  client->reset();
  CHECK_FALSE(client->attach({}));
  CHECK(gadget.traffic().pending_at_release == 0);
}

TEST_CASE_FIXTURE(ServedOverUsb, "every call to a frozen gadget can be given up") {
  const auto client = open_device("usb:timeout=3600,wait=3600");
  client->attach({});
  gadget.accept_only(0);
  check_gives_up([&] { client->write({}, Bytes(1 << 20)); });
  gadget.set_frozen(true);
  check_gives_up([&] { client->reset(); });
  gadget.set_frozen(false);
  client->reset();
  client->attach({});

  std::promise<void> release;
  std::promise<void> reached;
  device->before = [&, stuck = release.get_future().share()](std::string_view call) {
    if (call != "submit") return;
    reached.set_value();
    stuck.wait();
  };
  client->submit(client->load({}), Slot::Ping, {});
  reached.get_future().wait();
  check_gives_up([&] { client->read({}, word); });
  check_gives_up([&] { client->reset(); });
  release.set_value();
  client->reset();
  CHECK(gadget.traffic().pending_at_release == 0);
}

TEST_CASE_FIXTURE(ServedOverUsb, "a second program finds the usb device busy") {
  const auto first = open_device("usb");
  first->attach({});
  CHECK_ERROR(open_device("usb"), DeviceBusy, "busy", "wait=SECONDS");
  CHECK_NOTHROW(first->read({}, word));
  CHECK(gadget.traffic().sessions == 1);
}

TEST_CASE_FIXTURE(ServedOverUsb, "a device that may not be opened comes with its udev rule") {
  namespace fs = std::filesystem;
  const fs::path node = gadget.node_file();
  fs::permissions(node, fs::perms::none);
  // The rest of the emulation must stay within reach.
  const fs::path testbed = std::getenv("UMOCKDEV_DIR");
  fs::permissions(testbed, fs::perms(0755));
  for (const auto& entry : fs::recursive_directory_iterator(testbed / "ioctl")) {
    if (entry.is_socket()) fs::permissions(entry, fs::perms::all);
  }
  const UsbLink link = find_usb_links({}).at(0);
  // Root opens any file, so this thread stops being root. For anyone else the call does nothing.
  constexpr uid_t kNobody = 65534;
  const int own = ::setfsuid(kNobody);
  CHECK_ERROR(open_usb_stream(link), DeviceUnavailable, "/etc/udev/rules.d/",
              R"(ATTR{idVendor}=="1234", ATTR{idProduct}=="abcd")");
  ::setfsuid(own);
}

}  // namespace
}  // namespace calrt::test
