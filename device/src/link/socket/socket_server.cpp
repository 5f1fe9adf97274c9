#include <array>
#include <thread>

#include "calrt/device/server.h"
#include "link/events.h"
#include "link/session.h"
#include "link/session_thread.h"
#include "link/socket/listener.h"
#include "link/socket/socket_stream.h"

namespace calrt {
namespace {

class SocketServer final : public DeviceServer {
 public:
  SocketServer(std::shared_ptr<DeviceIo> device, const std::filesystem::path& path,
               std::filesystem::perms permissions)
      : sessions_(std::move(device)), listener_(path, permissions) {}

  void run() override {
    while (true) {
      std::array<pollfd, 2> watched{{{.fd = stop_.descriptor(), .events = POLLIN},
                                     {.fd = listener_.descriptor(), .events = POLLIN}}};
      await_events(watched, kForever);
      if (watched[0].revents != 0) break;
      if (Descriptor client = listener_.accept()) {
        admit(std::move(client));
      } else {
        std::this_thread::sleep_for(kRetryInterval);  // Out of descriptors, for now.
      }
    }
    listener_.close();
    sessions_.finish();
  }

  void stop() noexcept override { stop_.raise(); }

 private:
  void admit(Descriptor client) {
    auto stream = std::make_unique<SocketStream>(std::move(client));
    // A client that follows straight on another must not find the device busy.
    const bool leaving = sessions_.client_has_left();
    if (sessions_.idle_within(leaving ? kHandoverPatience : Patience(0))) {
      sessions_.start(std::move(stream));
    } else {
      turn_away(*stream, Error(ErrorCode::DeviceBusy,
                               leaving ? "the device is busy with a job whose client has left"
                                       : "the device is busy with another client"));
    }
  }

  SessionThread sessions_;
  SocketListener listener_;
  EventFlag stop_;
};

}  // namespace

std::unique_ptr<DeviceServer> DeviceServer::on_socket(std::shared_ptr<DeviceIo> device,
                                                      const std::filesystem::path& path,
                                                      std::filesystem::perms permissions) {
  return std::make_unique<SocketServer>(std::move(device), path, permissions);
}

}  // namespace calrt
