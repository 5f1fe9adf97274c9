#include <thread>
#include <vector>

#include "calrt/device/server.h"
#include "link/events.h"
#include "link/session_thread.h"
#include "link/socket/listener.h"
#include "link/socket/lobby.h"

namespace calrt {
namespace {

class SocketServer final : public DeviceServer {
 public:
  SocketServer(std::shared_ptr<DeviceIo> device, const std::filesystem::path& path,
               std::filesystem::perms permissions)
      : sessions_(std::move(device)), listener_(path, permissions) {}

  void run() override {
    for (Lobby lobby(sessions_);; lobby.attend()) {
      std::vector<pollfd> watched{{.fd = stop_.descriptor(), .events = POLLIN},
                                  {.fd = sessions_.end_descriptor(), .events = POLLIN},
                                  {.fd = listener_.descriptor(), .events = POLLIN}};
      const Patience patience = lobby.watch(watched);
      await_events(watched, patience);
      if (watched[0].revents != 0) break;
      if (watched[1].revents != 0) sessions_.idle_within(kForever);
      if (watched[2].revents == 0) continue;
      if (Descriptor client = listener_.accept()) {
        lobby.add(std::move(client));
      } else {
        std::this_thread::sleep_for(kRetryInterval);  // Out of descriptors, for now.
      }
    }
    listener_.close();
    sessions_.finish();
  }

  void stop() noexcept override { stop_.raise(); }

 private:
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
