// A client and a server together, with a device behind them that does as the test says.
#include <future>
#include <thread>

#include "device/link/loopback.h"
#include "device/link/plain_device.h"
#include "device/link/samples.h"

namespace calrt::test {
namespace {

struct LinkedPlainDevice {
  void connect(LinkOptions options = {.name = "loopback"}) {
    client = server().connect(std::move(options));
    client->attach(sample_package());
    client->load(sample_graph());
    device->take_log();
  }

  void refuse_once(std::string_view call, ErrorCode code, const std::string& message) {
    device->before = [=, armed = true](std::string_view made) mutable {
      if (made == call && std::exchange(armed, false)) throw Error(code, message);
    };
  }

  std::shared_ptr<PlainDevice> device = std::make_shared<PlainDevice>();
  std::optional<Loopback> started;
  Loopback& server() { return started ? *started : started.emplace(device); }
  std::shared_ptr<DeviceIo> client;
  Bytes word = Bytes(4);
};

TEST_CASE_FIXTURE(LinkedPlainDevice, "a submit reaches the device with no further call") {
  std::promise<void> submitted;
  device->before = [&](std::string_view call) {
    if (call == "submit") submitted.set_value();
  };
  connect();
  const std::uint64_t before = server().round_trips;
  client->write({}, word);
  client->submit(0, Slot::Ping, {});
  CHECK(submitted.get_future().wait_for(kAmpleTime) == std::future_status::ready);
  CHECK(server().round_trips == before);
  server().cut();
}

TEST_CASE_FIXTURE(LinkedPlainDevice, "an error crosses with its code and message, made printable") {
  const std::string message = "line one\nline two \xF0\x9F\x98\x8A {} ";
  connect();
  for (const ErrorCode code :
       {ErrorCode::InvalidArgument, ErrorCode::LimitExceeded, ErrorCode::DeviceRefused,
        ErrorCode::DeviceFailed, ErrorCode::DeviceTimeout, ErrorCode::DeviceLost}) {
    refuse_once("read", code, message + "\xFF\x1B[2J");
    try {
      client->read({}, word);
      FAIL("the read succeeded");
    } catch (const Error& error) {
      CHECK(error.code() == code);
      CHECK(std::string_view(error.what()) == message + "\\xff\\x1b[2J");
    }
  }
  device->before = [](std::string_view call) {
    if (call == "read") throw std::length_error("not ours");
  };
  CHECK_ERROR(client->read({}, word), Internal, "not ours");
}

TEST_CASE_FIXTURE(LinkedPlainDevice, "no job runs on inputs whose write was refused") {
  connect();
  CHECK(client->submit(0, Slot::Ping, {}) == 1);
  client->read({}, word);
  refuse_once("write", ErrorCode::DeviceRefused, "out of range");
  client->write({}, word);
  client->write({}, word);
  CHECK(client->submit(0, Slot::Pong, {}) == 2);
  client->reset_row(1);
  CHECK_ERROR(client->wait(2, kAmpleTime), DeviceRefused, "out of range");
  CHECK(device->take_log() == "submit:0 read reset_row:1");

  CHECK_ERROR(client->wait(2, kAmpleTime), DeviceRefused, "job 2 never ran");
  CHECK(client->submit(0, Slot::Pong, {}) == 3);
  client->wait(3, kAmpleTime);
  CHECK(device->take_log() == "wait:1 submit:0 wait:2");
}

TEST_CASE("reads of any size and stride are gathered on the far side") {
  constexpr std::uint64_t kFrame = kMaxFrameBytes;
  const std::vector<std::pair<std::uint64_t, Stride>> cases{
      {0, {}},
      {kFrame + 1, {}},
      {100, {32, 512}},
      {7, {32, 512}},
      {kFrame + 50, {24, 40}},
      {70, {32, 1 << 30}},
      {kFrame + 20, {kFrame + 8, 3 * kFrame}}};
  for (const bool device_strides : {true, false}) {
    LinkedPlainDevice rig;
    rig.device->can.strided_read = device_strides;
    rig.connect();
    CHECK(rig.client->capabilities().strided_read);
    for (const auto& [size, stride] : cases) {
      Bytes bytes(size);
      Bytes expected(size);
      for (std::uint64_t i = 0; i < size; ++i) {
        expected[i] = PlainDevice::byte_at(77 + PlainDevice::offset_of(i, stride));
      }
      const std::uint64_t before = rig.server().bytes_received;
      rig.client->read({0, 77}, bytes, stride);
      CHECK((bytes == expected));
      CHECK(rig.server().bytes_received - before <= size + 100);
    }
    CHECK((rig.device->take_log().find("strided_read") != std::string::npos) == device_strides);
    CHECK_ERROR(rig.client->read({}, rig.word, {0, 8}), InvalidArgument, "0 bytes out of every 8");
    CHECK_ERROR(rig.client->read({}, rig.word, {9, 8}), InvalidArgument, "stride");
  }
}

TEST_CASE_FIXTURE(LinkedPlainDevice, "a graph whose images fill several frames is loaded") {
  connect();
  GraphDescription graph = sample_graph("large");
  graph.programs[0].bytes.resize(2 * kMaxFrameBytes + 5);
  CHECK(client->load(graph) == 1);
  CHECK(device->take_log() == "load");
}

TEST_CASE_FIXTURE(LinkedPlainDevice, "a slow upload that keeps moving outlasts the deadline") {
  constexpr Patience kPatience{1000};
  constexpr int kPieces = 25;
  connect({.name = "loopback", .patience = kPatience});
  device->before = [&](std::string_view) {
    std::this_thread::sleep_for(kPatience * 3 / 2 / kPieces);
  };
  client->write({0, 1 << 20}, Bytes(kPieces * kWritePieceBytes));
  CHECK_NOTHROW(client->read({}, word));
  server().cut();
}

TEST_CASE_FIXTURE(LinkedPlainDevice, "a device stuck in a call times the client out") {
  std::promise<void> release;
  connect({.name = "loopback", .patience = Patience(1000)});
  device->before = [stuck = release.get_future().share()](std::string_view) { stuck.wait(); };
  const JobId job = client->submit(0, Slot::Ping, {});
  CHECK_ERROR(client->wait(job, Patience(1)), DeviceTimeout, "loopback: wait: nothing moved");
  CHECK_ERROR(client->read({}, word), DeviceLost, "reset the device");
  release.set_value();
  client->reset();
  CHECK_FALSE(client->attach(sample_package()));
}

TEST_CASE_FIXTURE(LinkedPlainDevice,
                  "a lost server is an error and no signal, and reset() reconnects") {
  connect();
  server().cut();
  CHECK_ERROR(client->submit(0, Slot::Ping, {}), DeviceLost, "loopback: submit", "closed");
  client->reset();
  client->attach(sample_package());
  // Also where reset() itself is the first to notice.
  server().cut();
  client->reset();
  CHECK(device->take_log() == "reset attach reset");
}

}  // namespace
}  // namespace calrt::test
