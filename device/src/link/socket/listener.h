#pragma once

#include <sys/stat.h>

#include <filesystem>

#include "files/descriptor.h"

namespace calrt {

/// A listening socket and its file, which goes with it.
class SocketListener {
 public:
  /// Fails as DeviceServer::on_socket() says.
  SocketListener(const std::filesystem::path& path, std::filesystem::perms permissions);
  SocketListener(const SocketListener&) = delete;
  SocketListener& operator=(const SocketListener&) = delete;
  ~SocketListener() { close(); }

  int descriptor() const { return socket_.get(); }

  /// The next connection; empty, with errno set, if there is none.
  Descriptor accept() const;

  void close() noexcept;

 private:
  std::filesystem::path path_;
  Descriptor socket_;
  struct stat file_ {};
};

}  // namespace calrt
