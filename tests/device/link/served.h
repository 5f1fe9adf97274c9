#pragma once

#include <memory>
#include <thread>

#include "calrt/device/server.h"
#include "harness/scratch.h"

namespace calrt::test {

/// A socket's place in a scratch folder.
struct SocketPlace {
  std::string uri(const std::string& options = "") const {
    return "socket:path=" + path.string() + "," + options;
  }

  Scratch scratch;
  std::filesystem::path path = scratch / "npu.sock";
};

/// A server that runs in this process while the object lives.
class Served {
 public:
  Served(std::shared_ptr<DeviceIo> device, const std::filesystem::path& path)
      : server_(DeviceServer::on_socket(std::move(device), path)),
        thread_([this] { server_->run(); }) {}
  ~Served() { server_->stop(); }

 private:
  std::unique_ptr<DeviceServer> server_;
  std::jthread thread_;
};

}  // namespace calrt::test
