#include "serve/http/bound_socket.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

BoundSocket describe_socket(Descriptor descriptor) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getsockname(descriptor.get(), address, &size) != 0 ||
      ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    fail(ErrorCode::Io, "cannot learn the server's address: {}", system_message());
  }
  return {std::move(descriptor), host.data(),
          static_cast<std::uint16_t>(parse_unsigned(port.data()).value_or(0))};
}

}  // namespace

BoundSocket BoundSocket::bind(const std::string& name, std::uint16_t port) {
  const bool has_brackets = name.starts_with('[') && name.ends_with(']');
  const std::string bare = has_brackets ? name.substr(1, name.size() - 2) : name;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(bare.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    // A supervisor tries again after Io, and a name server may be up by then.
    fail(error == EAI_AGAIN ? ErrorCode::Io : ErrorCode::Usage,
         "--host: {} is no address of this machine: {}", quote(name), ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);

  Descriptor descriptor(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  if (!descriptor ||
      ::setsockopt(descriptor.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(descriptor.get(), found->ai_addr, found->ai_addrlen) != 0) {
    const std::string reason = system_message();
    fail(ErrorCode::Io, "cannot listen on port {} of {}: {}; choose another --port or --host", port,
         quote(name), reason);
  }
  return describe_socket(std::move(descriptor));
}

bool BoundSocket::is_loopback() const {
  return host.starts_with("127.") || host.starts_with("::ffff:127.") || host == "::1";
}

std::string BoundSocket::url() const {
  return fmt::format("http://{}:{}", is_ipv6() ? "[" + host + "]" : host, port);
}

}  // namespace calrt::tools
