#include <sys/socket.h>
#include <sys/stat.h>

#include <future>

#include "calrt/device/fake.h"
#include "device/link/any_transport.h"
#include "device/link/failing_fake.h"
#include "device/link/plain_device.h"
#include "device/link/samples.h"
#include "device/link/served.h"
#include "link/socket/socket_stream.h"

namespace calrt::test {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<PlainDevice> plain_device() { return std::make_shared<PlainDevice>(); }

TEST_CASE_FIXTURE(SocketPlace, "the fake device conforms over a socket") {
  FakeOptions options;
  SUBCASE("with its own strided read") {}
  SUBCASE("with the server's") { options.strided_read = false; }
  const Served served(std::make_shared<FakeDevice>(options), path);
  check_conforms(uri());
}

TEST_CASE_FIXTURE(SocketPlace, "a failed job means the same over a socket") {
  std::atomic<bool> armed = false;
  const Served served(std::make_shared<FakeDevice>(failing_when(armed)), path);
  check_conforms(uri(), {.fail_next_job = [&] { armed = true; }});
}

TEST_CASE_FIXTURE(SocketPlace, "a socket is its owner's alone, and goes with its server") {
  const mode_t own = ::umask(0);
  {
    const Served served(plain_device(), path);
    CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  }
  ::umask(own);
  CHECK_FALSE(fs::exists(path));
  CHECK_ERROR(open_device(uri()), DeviceUnavailable, "npu.sock", "calrt-device serve");
}

TEST_CASE_FIXTURE(SocketPlace, "a stale socket is replaced, but no live one and no other file") {
  const sockaddr_un address = socket_address(path);
  REQUIRE(::bind(new_socket().get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
          0);
  CHECK_ERROR(open_device(uri()), DeviceUnavailable, "no server is listening");
  const fs::path alias = scratch / "alias";
  fs::create_symlink(path, alias);
  for (const fs::path& other : {scratch.write("notes", "mine"), scratch.path(), alias}) {
    CHECK_ERROR(DeviceServer::on_socket(plain_device(), other), Io, "not a socket");
  }
  CHECK(read_file(scratch / "notes") == "mine");

  const Served served(plain_device(), path);
  CHECK_ERROR(DeviceServer::on_socket(plain_device(), path), DeviceBusy, "in use");
  CHECK(open_device(uri())->capabilities().keeps_weights);
}

TEST_CASE_FIXTURE(SocketPlace, "a server leaves alone a socket that has taken its path") {
  std::optional<Served> first(std::in_place, plain_device(), path);
  fs::remove(path);
  const Served second(plain_device(), path);
  first.reset();
  CHECK_NOTHROW(open_device(uri()));
}

TEST_CASE_FIXTURE(SocketPlace, "a path or an option that cannot work is a clear error") {
  const fs::path too_long = scratch / std::string(120, 'x');
  CHECK_ERROR(open_device("socket:path=" + too_long.string()), Usage, "1 to 107 bytes");
  CHECK_ERROR(DeviceServer::on_socket(plain_device(), too_long), Usage, "1 to 107 bytes");
  CHECK_ERROR(DeviceServer::on_socket(plain_device(), scratch / "no/folder"), Io, "No such file");
  CHECK_ERROR(DeviceServer::on_socket(nullptr, path), InvalidArgument, "no device");
  CHECK_ERROR(open_device("socket"), Usage, "path");
  CHECK_ERROR(open_device(uri("wait=-1")), Usage, "wait");
}

TEST_CASE_FIXTURE(SocketPlace, "a second client is told busy or waits, and the first goes on") {
  const Served served(plain_device(), path);
  auto first = open_device(uri());
  first->attach({});
  CHECK_ERROR(open_device(uri()), DeviceBusy, "busy with another client", "wait=SECONDS");
  CHECK_ERROR(open_device(uri("wait=0.1")), DeviceBusy, "busy");

  auto second = std::async(std::launch::async, [this] { return open_device(uri("wait=60")); });
  CHECK(second.wait_for(3 * kRetryInterval) == std::future_status::timeout);
  CHECK_NOTHROW(first->wait(first->submit(first->load({}), Slot::Ping, {}), kAmpleTime));
  first.reset();
  CHECK_FALSE(second.get()->attach({}));
}

TEST_CASE_FIXTURE(SocketPlace, "a client that follows straight on another is never told busy") {
  const auto device = plain_device();
  device->before = [](std::string_view call) {
    if (call == "wait") std::this_thread::sleep_for(Patience(5));
  };
  const Served served(device, path);
  for (int round = 0; round < 20; ++round) {
    const auto client = open_device(uri());
    client->attach({});
    CHECK(client->submit(client->load({}), Slot::Ping, {}) == 1);
  }
}

TEST_CASE_FIXTURE(SocketPlace, "reset() refuses a server that came back with another device") {
  std::optional<Served> served(std::in_place, plain_device(), path);
  const auto client = open_device(uri());
  served.emplace(std::make_shared<FakeDevice>(), path);
  CHECK_ERROR(client->reset(), DeviceLost, "plain", "another device", "fake");
}

}  // namespace
}  // namespace calrt::test
