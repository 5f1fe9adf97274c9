// Each end of the link, against bytes from a peer that may say anything.
#include <algorithm>
#include <array>
#include <random>

#include "calrt/device/fake.h"
#include "device/link/memory_stream.h"
#include "device/link/plain_device.h"
#include "device/link/samples.h"
#include "harness/check.h"
#include "link/channel.h"
#include "link/client.h"
#include "link/resident_device.h"
#include "link/session.h"

namespace calrt::test {
namespace {

struct ScriptedFrame {
  FrameType type;
  Bytes fields;
  Bytes data;
};

Bytes framed(const std::vector<ScriptedFrame>& frames) {
  Bytes bytes;
  MemoryStream stream({}, &bytes);
  FrameChannel channel(stream, kAmpleTime);
  for (const ScriptedFrame& frame : frames) channel.queue(frame.type, frame.fields, frame.data);
  channel.flush();
  return bytes;
}

ScriptedFrame hello() { return {FrameType::Hello, encoded(kFirstLinkVersion)}; }
ScriptedFrame hello(std::uint32_t oldest, std::uint32_t newest) {
  return {FrameType::Hello, encoded(std::array{oldest, newest})};
}
ScriptedFrame agreed(std::uint32_t version) { return {FrameType::Agreed, encoded(version)}; }
ScriptedFrame welcome() { return {FrameType::Done, encoded(DeviceCapabilities{"scripted"})}; }

Bytes server_output(DeviceIo& device, ByteView input) {
  Bytes output;
  MemoryStream stream(input, &output);
  serve_session(device, stream);
  return output;
}

// Throws what the server said when it closed the connection, or else that it was closed.
void hear_out(ByteView output) {
  MemoryStream stream(output);
  FrameChannel channel(stream, kAmpleTime);
  Frame frame;
  while (frame.type != FrameType::Closing) frame = channel.receive(kAmpleTime);
  const auto reason = channel.decode<CallFailure>(frame.fields);
  throw Error(reason.code, reason.message);
}

std::shared_ptr<DeviceIo> client_hearing(ByteView input, Bytes* output = nullptr) {
  return open_link([=] { return std::make_unique<MemoryStream>(input, output); },
                   {.name = "memory", .reconnect = Patience(0)});
}

void use_every_call(DeviceIo& device) {
  Bytes bytes(100);
  device.attach(sample_package());
  for (const std::uint32_t chip : {0, 1}) device.write({chip, 1000}, bytes);
  const GraphId graph = device.load(sample_graph());
  device.copy({0, 0}, {0, 200}, 8);
  const std::vector<CsrValue> csrs{{16, 1}};
  device.wait(device.submit(graph, Slot::Pong, csrs), Patience(1));
  device.read({0, 0}, bytes, {32, 512});
  device.reset_row(1);
  device.reset();
}

Bytes answers_to_every_call(std::uint32_t version) {
  std::vector<ScriptedFrame> answers{
      {FrameType::Done, encode(DeviceCapabilities{"scripted"}, version)},
      {FrameType::Done, encoded(false)},
      {FrameType::Done, encoded(GraphId{0})},
      {FrameType::Done},
      {FrameType::Data, {}, Bytes(60)},
      {FrameType::Done, {}, Bytes(40)},
      {FrameType::Done}};
  if (version > kFirstLinkVersion) answers.insert(answers.begin(), agreed(version));
  return framed(answers);
}

// As from a client that offers nothing newer than `version`.
Bytes every_call(std::uint32_t version) {
  const Bytes answers = answers_to_every_call(version);
  Bytes calls;
  use_every_call(*client_hearing(answers, &calls));
  std::ranges::copy(framed({hello(kFirstLinkVersion, version)}), calls.begin());
  return calls;
}

std::uint32_t each_version() {
  std::uint32_t version = 1;
  SUBCASE("version 1") {}
  SUBCASE("version 2") { version = 2; }
  return version;
}

Bytes mutated(Bytes bytes, std::mt19937& random) {
  for (auto changes = 1 + random() % 4; changes > 0; --changes) {
    bytes[random() % bytes.size()] = std::byte(random() % 2 == 0 ? 0xFF : random());
  }
  reseal_frames(bytes);
  return bytes;
}

TEST_CASE("a frame is laid out as the protocol's page says") {
  // The checksum is from Python's xxhash package, by the page's formula.
  CHECK(hex_of(framed({hello()})) ==
        "434c4e4b"
        "10000000"
        "0000000000000000"
        "04000000"
        "00000000"
        "d794437985a8ef09"
        "01000000");
}

TEST_CASE("the server makes each call that a client sends") {
  PlainDevice device;
  server_output(device, every_call(each_version()));
  CHECK(device.take_log() ==
        "attach write write load copy submit:0 wait:1 strided_read reset_row:1 reset");
}

TEST_CASE("a change to any byte of a write keeps it from the device") {
  const Bytes sound =
      framed({hello(), {frame_type(CallKind::Write), encoded(WriteCall{{}, 9}), Bytes(9)}});
  PlainDevice device;
  server_output(device, sound);
  REQUIRE(device.take_log() == "write");
  for (std::size_t at = 0; at < sound.size(); ++at) {
    Bytes bytes = sound;
    bytes[at] ^= std::byte{1};
    server_output(device, bytes);
    CHECK(device.take_log() == "");
  }
}

TEST_CASE("the server tells a client that breaks the protocol why it is dropped") {
  const Bytes twice = [] {
    Bytes bytes = framed({hello()});
    const Bytes again = bytes;
    bytes.insert(bytes.end(), again.begin(), again.end());
    return bytes;
  }();
  Bytes huge = framed({hello()});
  huge[offsetof(FrameHeader, data_bytes) + 3] = std::byte{0xFF};
  const std::vector<std::pair<Bytes, std::string>> cases{
      {Bytes(64, std::byte{'G'}), "does not speak"},
      {huge, "the limit is 1048576"},
      {twice, "frame 0 arrived in place of frame 1"},
      {framed({{frame_type(CallKind::Reset)}}), "start with Hello"},
      {framed({hello(), {FrameType::Done}}), "type 32"},
      {framed({hello(), {FrameType{0}}}), "type 0"},
      {framed({hello(), {FrameType{256 + 9}}}), "type 265"},
      {framed({hello(), {frame_type(CallKind::Wait), Bytes(3)}}), "malformed"},
      {framed({hello(), {frame_type(CallKind::Write), encoded(WriteCall{{}, 99}), Bytes(9)}}),
       "a write of 99 bytes came with 9"}};
  for (const auto& entry : cases) {
    PlainDevice device;
    CHECK_ERROR(hear_out(server_output(device, entry.first)), DeviceLost, entry.second);
    CHECK(device.take_log() == "");
  }
}

TEST_CASE("a client of another version learns both versions") {
  PlainDevice device;
  const Bytes answer =
      server_output(device, framed({{FrameType::Hello, encoded(std::uint64_t{2})}}));
  CHECK_ERROR(client_hearing(answer), DeviceUnavailable, "version 1", "client 2");
}

TEST_CASE("a server chooses the newest version that both speak") {
  PlainDevice device;
  device.can.repeatable = true;
  const Bytes first = framed({{FrameType::Done, encode(device.can, 1)}});
  const Bytes second = framed({agreed(2), {FrameType::Done, encode(device.can, 2)}});
  CHECK(server_output(device, framed({hello()})) == first);
  CHECK(server_output(device, framed({hello(1, 1)})) == first);
  CHECK(server_output(device, framed({hello(1, 2)})) == second);
  CHECK(server_output(device, framed({hello(2, 9)})) == second);
  CHECK_FALSE(client_hearing(first)->capabilities().repeatable);
  CHECK(client_hearing(second)->capabilities().repeatable);

  CHECK_ERROR(client_hearing(server_output(device, framed({hello(3, 9)}))), DeviceUnavailable,
              "version 1 to 2", "client 3 to 9");
  CHECK_ERROR(client_hearing(framed({agreed(3), welcome()})), DeviceUnavailable, "not offered");
}

TEST_CASE("a client speaks version 1 to a server that knows no other") {
  const Bytes answers = framed({welcome(), {FrameType::Done}});
  Bytes calls;
  const auto client = client_hearing(answers, &calls);
  client->reset_row(7);
  client->reset();
  CHECK(calls == framed({hello(1, 2),
                         {frame_type(CallKind::ResetRow), encoded(std::uint32_t{7})},
                         {frame_type(CallKind::Reset)}}));
}

TEST_CASE("both ends skip a note that they do not know, but no unknown call") {
  const ScriptedFrame note{FrameType{99}, Bytes(5), Bytes(3)};
  const ScriptedFrame reset{frame_type(CallKind::Reset), encode(ResetCall{}, 2)};
  PlainDevice device;
  server_output(
      device,
      framed({hello(1, 2), {FrameType::Part, {}, Bytes(9)}, note, reset, {FrameType{10}}, reset}));
  CHECK(device.take_log() == "reset");

  const Bytes answers = framed({agreed(2),
                                note,
                                {FrameType::Done, encode(device.can, 2)},
                                {FrameType::Data, {}, Bytes(1)},
                                note,
                                {FrameType::Done, {}, {std::byte{7}}}});
  Bytes bytes(2);
  client_hearing(answers)->read({}, bytes);
  CHECK(bytes == Bytes{std::byte{0}, std::byte{7}});
}

TEST_CASE("a client takes no answer that does not fit its read") {
  const std::vector<std::pair<std::vector<ScriptedFrame>, std::string>> cases{
      {{welcome(), {FrameType::Done, {}, Bytes(9)}}, "9 bytes where 8"},
      {{welcome(), {FrameType::Done, {}, Bytes(7)}}, "7 bytes where 8"},
      {{welcome(), {FrameType::Data, {}, Bytes(6)}, {FrameType::Data, {}, Bytes(6)}}, "where 2"},
      {{welcome(), {FrameType::Data}}, "0 bytes where 8"},
      {{welcome(), {FrameType::Hello}}, "type 16"},
      {{welcome(), {FrameType::Failed, Bytes(2)}}, "malformed"},
      {{welcome()}, "closed"}};
  for (const auto& entry : cases) {
    const Bytes answers = framed(entry.first);
    const auto client = client_hearing(answers);
    Bytes bytes(8);
    CHECK_ERROR(client->read({}, bytes), DeviceLost, "memory: read: ", entry.second);
    CHECK_ERROR(client->reset_row(0), DeviceLost, "reset the device");
  }
}

TEST_CASE("a server outlasts any changed calls, and a client any changed answers") {
  std::mt19937 random(5);
  const std::uint32_t version = each_version();
  const Bytes calls = every_call(version);
  const Bytes answers = answers_to_every_call(version);
  ResidentDevice device(std::make_shared<FakeDevice>());
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    CHECK_NOTHROW(server_output(device, mutated(calls, random)));
    device.release();
    try {
      const Bytes changed = mutated(answers, random);
      use_every_call(*client_hearing(changed));
    } catch (const Error& error) {
      CHECK(is_device_error(error.code()));
      ++refused;
    }
  }
  CHECK(refused > 100);
  CHECK_FALSE(device.attach({.chips = 1}));
}

}  // namespace
}  // namespace calrt::test
