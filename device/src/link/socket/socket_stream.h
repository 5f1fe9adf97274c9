#pragma once

#include <sys/un.h>

#include <filesystem>
#include <vector>

#include "files/descriptor.h"
#include "link/byte_stream.h"
#include "registry/processes.h"

namespace calrt {

/// Usage if the path cannot name a socket.
sockaddr_un socket_address(const std::filesystem::path& path);

/// A Unix stream socket that does not block in connect() or accept().
Descriptor new_socket();

/// Returns 0, or the errno that says why not.
int connect_socket(const Descriptor& socket, const sockaddr_un& address);

class SocketStream final : public ByteStream {
 public:
  explicit SocketStream(Descriptor socket);

  void send(ByteView head, ByteView tail, Patience patience) override;
  std::size_t receive(std::span<std::byte> bytes, Patience patience) override;
  void interrupt() noexcept override;
  bool has_ended() const override;

  int descriptor() const { return socket_.get(); }
  ProcessInfo peer() const;

  /// The first bytes that have arrived, up to `most`. It does not wait, and receive() still gives
  /// them, unless they are skipped.
  ByteView look_ahead(std::size_t most);
  void skip_what_was_seen() { ahead_.clear(); }

 private:
  /// After a call has failed: whether it can be made again within `patience`.
  bool ready_again(short event, Patience patience) const;

  Descriptor socket_;
  std::vector<std::byte> ahead_;
};

}  // namespace calrt
