#include <sys/socket.h>

#include <array>
#include <thread>

#include "bench/idle_device.h"
#include "bench/measure.h"
#include "bench/suites.h"
#include "calrt/device/registry.h"
#include "calrt/device/server.h"
#include "files/descriptor.h"
#include "files/temporary_folder.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kLinkWriteBytes = 4U << 20;
constexpr int kLinkWritesPerTrial = 32;
constexpr int kLinkRounds = 15;

// Blocking sends to a thread that reads into one small buffer: no frames and no checksums.
void send_over_bare_socket(std::span<const std::byte> bytes) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(ErrorCode::Io, "cannot make a socket: {}", system_message());
  }
  const Descriptor far_end(ends[1]);
  const std::jthread reader([&far_end] {
    std::vector<std::byte> buffer(256U << 10);
    while (::recv(far_end.get(), buffer.data(), buffer.size(), 0) > 0) {
    }
  });
  const Descriptor near_end(ends[0]);
  const int send_buffer_bytes = 1 << 20;  // As much as the link asks for.
  ::setsockopt(near_end.get(), SOL_SOCKET, SO_SNDBUF, &send_buffer_bytes, sizeof send_buffer_bytes);
  for (int i = 0; i < kLinkWritesPerTrial; ++i) {
    for (auto rest = bytes; !rest.empty();) {
      const ssize_t sent = ::send(near_end.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0) fail(ErrorCode::Io, "cannot send on a socket: {}", system_message());
      rest = rest.subspan(sent);
    }
  }
}

void send_over_link(DeviceIo& device, std::span<const std::byte> bytes) {
  for (int i = 0; i < kLinkWritesPerTrial; ++i) device.write({}, bytes);
  device.read({}, {});  // Returns when the server has had them all.
}

}  // namespace

BenchResults link_suite(const SuiteInputs&) {
  const TemporaryFolder folder("calrt-bench");
  const std::string path = folder.path() / "link.sock";
  // It drops what it is given, as the bare socket's reader does, so that only the link is timed.
  const auto server = DeviceServer::on_socket(std::make_shared<IdleDevice>(), path);
  const std::jthread serving([&server](const std::stop_token& token) {
    const std::stop_callback stop(token, [&server] { server->stop(); });
    server->run();
  });
  std::string uri = "socket:path=";
  for (const char letter : path) uri.append(letter == ',' ? 2 : 1, letter);
  const std::shared_ptr<DeviceIo> device = open_device(uri);
  device->attach({});

  const std::vector<std::byte> bytes(kLinkWriteBytes, std::byte{1});
  const auto rate = [](const auto& send) {
    return kLinkWritesPerTrial * (kLinkWriteBytes / kMebibyte) / wall_seconds(send);
  };
  const std::vector<double> rates =
      medians({[&] { return rate([&] { send_over_link(*device, bytes); }); },
               [&] { return rate([&] { send_over_bare_socket(bytes); }); }},
              kLinkRounds);
  return {{.name = "link_bulk_write",
           .title = "Bulk write over socket",
           .value = rates[0],
           .unit = "MiB/s",
           .baseline = "bare Unix socket",
           .baseline_value = rates[1],
           .target = {.at_least = 0.7}}};
}

}  // namespace calrt::tools
