#include "link/socket/socket_stream.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "link/events.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

sockaddr_un socket_address(const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string& name = path.native();
  if (name.empty() || name.size() >= sizeof address.sun_path || name.find('\0') != name.npos) {
    fail(ErrorCode::Usage,
         "{} cannot name a socket, whose path has 1 to {} bytes; try a relative one", quote(name),
         sizeof address.sun_path - 1);
  }
  std::ranges::copy(name, address.sun_path);
  return address;
}

Descriptor new_socket() {
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) fail(ErrorCode::Io, "cannot make a socket: {}", system_message());
  return socket;
}

int connect_socket(const Descriptor& socket, const sockaddr_un& address) {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return ::connect(socket.get(), generic, sizeof address) == 0 ? 0 : errno;
}

SocketStream::SocketStream(Descriptor socket) : socket_(std::move(socket)) {
  // With room for a whole frame, neither end sleeps while the other checks one.
  constexpr int kSendBufferBytes = kMaxFrameBytes;
  // Blocking takes one system call where polling takes three, so each call blocks for a moment.
  constexpr timeval kMoment{.tv_sec = 0, .tv_usec = 20'000};
  const auto set = [this](int option, const auto& value) {
    return ::setsockopt(socket_.get(), SOL_SOCKET, option, &value, sizeof value) == 0;
  };
  if (!set(SO_SNDBUF, kSendBufferBytes) || !set(SO_SNDTIMEO, kMoment) ||
      !set(SO_RCVTIMEO, kMoment) || ::fcntl(socket_.get(), F_SETFL, 0) != 0) {
    fail(ErrorCode::DeviceLost, "cannot set up the socket: {}", system_message());
  }
}

void SocketStream::send(ByteView head, ByteView tail, Patience patience) {
  while (!head.empty() || !tail.empty()) {
    std::array<iovec, 2> parts{{{const_cast<std::byte*>(head.data()), head.size()},
                                {const_cast<std::byte*>(tail.data()), tail.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    const ssize_t sent = ::sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
    if (sent >= 0) {
      const std::size_t of_head = std::min<std::size_t>(sent, head.size());
      head = head.subspan(of_head);
      tail = tail.subspan(sent - of_head);
    } else if (!ready_again(POLLOUT, patience)) {
      fail_stalled(fmt::format("{} waited to be sent", format_bytes(head.size() + tail.size())),
                   patience);
    }
  }
}

ProcessInfo SocketStream::peer() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  ProcessInfo process = process_info(static_cast<std::uint32_t>(peer.pid));
  process.uid = peer.uid;
  return process;
}

ByteView SocketStream::look_ahead(std::size_t most) {
  if (const std::size_t seen = ahead_.size(); seen < most) {
    ahead_.resize(most);
    const ssize_t size = ::recv(socket_.get(), &ahead_[seen], most - seen, MSG_DONTWAIT);
    ahead_.resize(seen + static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }
  return ByteView(ahead_).first(std::min(most, ahead_.size()));
}

std::size_t SocketStream::receive(std::span<std::byte> bytes, Patience patience) {
  if (!ahead_.empty()) {
    const auto size = std::min(std::ssize(bytes), std::ssize(ahead_));
    std::copy_n(ahead_.begin(), size, bytes.begin());
    ahead_.erase(ahead_.begin(), ahead_.begin() + size);
    return static_cast<std::size_t>(size);
  }
  while (true) {
    const ssize_t size = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (size > 0) return size;
    if (size == 0) fail(ErrorCode::DeviceLost, "the connection was closed");
    if (!ready_again(POLLIN, patience)) fail_stalled("waiting for the other end", patience);
  }
}

void SocketStream::interrupt() noexcept { ::shutdown(socket_.get(), SHUT_RDWR); }

bool SocketStream::has_ended() const {
  pollfd watched{.fd = socket_.get(), .events = POLLRDHUP};
  return await_events({&watched, 1}, Patience(0));
}

bool SocketStream::ready_again(short event, Patience patience) const {
  if (errno == EPIPE || errno == ECONNRESET)
    fail(ErrorCode::DeviceLost, "the connection was closed");
  if (errno != EAGAIN && errno != EINTR) {
    fail(ErrorCode::DeviceLost, "the connection failed: {}", system_message());
  }
  pollfd watched{.fd = socket_.get(), .events = event};
  return await_unless_given_up(patience, [&](Patience slice) {
    return await_events({&watched, 1}, slice);
  });
}

}  // namespace calrt
