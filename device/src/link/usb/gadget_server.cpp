#include <fcntl.h>
#include <linux/usb/functionfs.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include <array>

#include "calrt/device/server.h"
#include "link/events.h"
#include "link/session_thread.h"
#include "link/usb/gadget_stream.h"
#include "link/usb/interface.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

// The kernel's FUNCTIONFS_MAGIC, which its headers do not export.
constexpr long kFunctionFsMagic = 0xa647361;

// Well within the time that the host gives a control request.
constexpr Patience kBeginPatience{500};

Descriptor open_endpoint(const std::filesystem::path& path, int flags) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC | flags));
  if (!file) {
    fail(ErrorCode::Io, "cannot open {}: {}", printable(path.native()), system_message());
  }
  return file;
}

// Opens ep0 and describes the function there, which makes the other endpoint files appear.
Descriptor declare_function(const std::filesystem::path& folder) {
  const std::string name = printable(folder.native());
  struct statfs mount {};
  if (::statfs(folder.c_str(), &mount) != 0 || mount.f_type != kFunctionFsMagic) {
    fail(ErrorCode::Io, "{} is no FunctionFS mount; docs/link.md shows how to make one", name);
  }
  Descriptor control = open_endpoint(folder / "ep0", 0);
  if (::flock(control.get(), LOCK_EX | LOCK_NB) != 0) {
    fail(ErrorCode::DeviceBusy, "another server has {}; stop it first", name);
  }
  for (const auto& block : {functionfs_descriptors(), functionfs_strings()}) {
    if (::write(control.get(), block.data(), block.size()) < 0) {
      fail(ErrorCode::Io, "{} refused the descriptors: {}", name, system_message());
    }
  }
  return control;
}

class GadgetServer final : public DeviceServer {
 public:
  GadgetServer(std::shared_ptr<DeviceIo> device, const std::filesystem::path& folder)
      : control_(declare_function(folder)),
        from_host_(open_endpoint(folder / "ep1", O_NONBLOCK)),
        to_host_(open_endpoint(folder / "ep2", O_NONBLOCK)),
        sessions_(std::move(device)) {}

  void run() override {
    while (true) {
      std::array<pollfd, 2> watched{
          {{.fd = stop_.descriptor(), .events = POLLIN}, {.fd = control_.get(), .events = POLLIN}}};
      if (!await_events(watched, kForever)) continue;
      if (watched[0].revents != 0) break;
      handle_event();
    }
    sessions_.finish();
  }

  void stop() noexcept override { stop_.raise(); }

 private:
  void handle_event() {
    usb_functionfs_event event{};
    if (::read(control_.get(), &event, sizeof event) < 0) {
      // EIDRM: the host gave up on a control request.
      if (errno == EINTR || errno == EIDRM) return;
      fail(ErrorCode::Io, "cannot read the gadget's events: {}", system_message());
    }
    if (event.type == FUNCTIONFS_SETUP) answer(event.u.setup);
    if (event.type == FUNCTIONFS_DISABLE || event.type == FUNCTIONFS_UNBIND) sessions_.interrupt();
  }

  void answer(const usb_ctrlrequest& request) {
    std::uint8_t begun = 0;
    if (request.bRequestType == kUsbBeginRequestType && request.bRequest == kUsbBeginRequest &&
        request.wLength == sizeof begun) {
      begun = begin_session() ? 1 : 0;
      if (::write(control_.get(), &begun, sizeof begun) < 0) sessions_.interrupt();
      return;
    }
    // I/O against a request's direction stalls it, and always fails.
    [[maybe_unused]] const ssize_t failed = (request.bRequestType & USB_DIR_IN) != 0
                                                ? ::read(control_.get(), &begun, 0)
                                                : ::write(control_.get(), &begun, 0);
  }

  // The host lets one program at a time claim the interface, so the last client is gone.
  bool begin_session() {
    sessions_.interrupt();
    if (!sessions_.idle_within(kBeginPatience)) return false;
    try {
      sessions_.start(open_gadget_stream(from_host_, to_host_));
      return true;
    } catch (const Error& error) {
      log_warning("cannot begin a session: {}", error.what());
      return false;
    }
  }

  Descriptor control_;
  Descriptor from_host_;
  Descriptor to_host_;
  SessionThread sessions_;
  EventFlag stop_;
};

}  // namespace

std::unique_ptr<DeviceServer> DeviceServer::on_usb_gadget(std::shared_ptr<DeviceIo> device,
                                                          const std::filesystem::path& folder) {
  return std::make_unique<GadgetServer>(std::move(device), folder);
}

}  // namespace calrt
