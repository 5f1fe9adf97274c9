#pragma once

#include <sys/socket.h>

#include <array>
#include <memory>

#include "harness/check.h"
#include "link/client.h"
#include "link/session_thread.h"
#include "link/socket/socket_stream.h"

namespace calrt::test {

/// A server in this process, and clients of it whose traffic is counted.
class Loopback {
 public:
  explicit Loopback(std::shared_ptr<DeviceIo> device) : sessions_(std::move(device)) {}

  /// The last client must have gone. It must not outlive the Loopback.
  std::shared_ptr<DeviceIo> connect(LinkOptions options = {.name = "loopback"}) {
    return open_link([this] { return open_stream(); }, std::move(options));
  }

  void await_idle() { REQUIRE(sessions_.idle_within(std::chrono::minutes(1))); }
  void cut() { sessions_.finish(); }

  std::uint64_t round_trips = 0;
  std::uint64_t bytes_received = 0;

 private:
  class CountingStream final : public ByteStream {
   public:
    CountingStream(Descriptor socket, Loopback& owner) : inner_(std::move(socket)), owner_(owner) {}

    void send(ByteView head, ByteView tail, Patience patience) override {
      sent_ = true;
      inner_.send(head, tail, patience);
    }

    std::size_t receive(std::span<std::byte> bytes, Patience patience) override {
      if (std::exchange(sent_, false)) ++owner_.round_trips;
      const std::size_t size = inner_.receive(bytes, patience);
      owner_.bytes_received += size;
      return size;
    }

   private:
    SocketStream inner_;
    Loopback& owner_;
    bool sent_ = false;
  };

  std::unique_ptr<ByteStream> open_stream() {
    await_idle();
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    sessions_.start(std::make_unique<SocketStream>(Descriptor(ends[0])));
    return std::make_unique<CountingStream>(Descriptor(ends[1]), *this);
  }

  SessionThread sessions_;
};

}  // namespace calrt::test
