#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdlib>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "files/descriptor.h"
#include "workspace.h"

namespace calrt::test {
namespace {

void write_all(const Descriptor& peer, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(peer.get(), bytes.data(), bytes.size());
    REQUIRE(count > 0);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

std::string read_some(const Descriptor& peer) {
  std::array<char, 4096> bytes{};
  const ssize_t count = ::read(peer.get(), bytes.data(), bytes.size());
  REQUIRE(count > 0);
  return {bytes.data(), static_cast<std::size_t>(count)};
}

TEST_CASE("a paste beyond the limit of a turn is left out") {
  if (!kCanCapMemory) return report_skip("a paste of 16 MiB: it takes long under a sanitizer");
  const Workspace folder;
  const Descriptor keyboard(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  REQUIRE(::unlockpt(keyboard.get()) == 0);
  const Process chat =
      folder.start(fmt::format("calrt-run llm --device fake --chat <{}", ::ptsname(keyboard.get())),
                   "export TERM=xterm");
  for (std::string screen; screen.find("> ") == std::string::npos;) screen += read_some(keyboard);
  write_all(keyboard, "\033[200~" + std::string((16U << 20) + 100, 'a') + "\033[201~");
  chat.wait_for_output("The paste is left out: a turn has at most 16777216 characters");
}

TEST_CASE("a resident device queues a limited number of clients") {
  const Workspace folder;
  const Process server = folder.start("calrt-device serve --device fake --socket s");
  server.wait_for_output("serving");
  sockaddr_un address{.sun_family = AF_UNIX};
  (folder / "s").native().copy(address.sun_path, sizeof address.sun_path - 1);
  const std::string hello = read_file(source_path("tests/fuzz/corpus/link-lobby/seed-queue"));

  // As in docs/link.md: the type of a frame follows its magic bytes.
  constexpr char kClosing = 35, kAgreed = 36, kQueued = 37;
  std::vector<Descriptor> clients;
  std::string answers;
  while (clients.size() < 258) {
    const Descriptor& client =
        clients.emplace_back(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    REQUIRE(::connect(client.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
    write_all(client, hello);
    answers += read_some(client).at(4);
  }
  CHECK(answers == kAgreed + std::string(256, kQueued) + kClosing);
}

}  // namespace
}  // namespace calrt::test
