#include "link/client.h"
#include "link/socket/socket_stream.h"
#include "registry/backends.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

std::unique_ptr<ByteStream> connect_to_server(const sockaddr_un& address) {
  Descriptor socket = new_socket();
  switch (const int error = connect_socket(socket, address)) {
    case 0:
      return std::make_unique<SocketStream>(std::move(socket));
    case ENOENT:
    case ECONNREFUSED:
      fail(ErrorCode::DeviceLost,
           "no server is listening; start one with calrt-device serve --device URI --socket PATH");
    case EAGAIN:
      fail(ErrorCode::DeviceBusy, "the server is busy with other clients");
    case EACCES:
      fail(ErrorCode::DeviceUnavailable,
           "permission denied; only its owner may use it, unless the server has --socket-mode");
    default:
      fail(ErrorCode::DeviceUnavailable, "cannot connect: {}", system_message(error));
  }
}

/// Calls `use` with the way to a URI's server.
template <typename Use>
auto with_socket(const DeviceUri& uri, const Use& use) {
  uri.allow_only({"path", "wait", "timeout"});
  const std::string path = uri.required_text("path");
  const sockaddr_un address = socket_address(path);
  return use([address] { return connect_to_server(address); },
             LinkOptions::from(uri, "socket " + printable(path)));
}

std::shared_ptr<DeviceIo> open_socket_device(const DeviceUri& uri) {
  return with_socket(uri, open_link);
}

}  // namespace

DeviceReport report_on_socket(const DeviceUri& uri) { return with_socket(uri, report_on_link); }

Backend socket_backend() {
  return {.name = "socket",
          .summary = "a device that calrt-device serve keeps resident behind a Unix socket",
          .probe =
              [] {
                return Availability{true, "needs path=SOCKET"};
              },
          .open = open_socket_device};
}

}  // namespace calrt
