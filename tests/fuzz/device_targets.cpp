#include <sys/socket.h>
#include <xxhash.h>

#include <array>

#include "backends/dort/board_health.h"
#include "backends/replay/replay_device.h"
#include "device/backends/broken_device.h"
#include "device/link/memory_stream.h"
#include "fuzz/device_script.h"
#include "fuzz/targets.h"
#include "link/channel.h"
#include "link/client.h"
#include "link/resident_device.h"
#include "link/session.h"
#include "link/socket/lobby.h"

namespace calrt::test {
namespace {

/// A client may rightly ask a board for gigabytes of work in a few bytes, so this one is small.
constexpr std::uint64_t kSmallBoardBytes = 1U << 17;

std::shared_ptr<DeviceIo> small_board(bool strided_read) {
  const auto board = std::make_shared<BrokenDevice>(FakeOptions{.strided_read = strided_read});
  board->on_attach = [&fake = board->fake](const PackageDescription& package) {
    for (const AddressRange& range : package.reservations) {
      if (range.size > kSmallBoardBytes) throw Error(ErrorCode::DeviceRefused, "too large");
    }
    return fake.attach(package);
  };
  return board;
}

/// One input in eight is left as it is, to test the checksums themselves.
std::vector<std::byte> resealed(std::string_view input, void (*reseal)(std::span<std::byte>)) {
  std::vector<std::byte> bytes(raw_bytes(input).begin(), raw_bytes(input).end());
  if (input.size() % 8 != 7) reseal(bytes);
  return bytes;
}

/// Follows the layout in docs/recording-format.md, and not the reader's code.
void reseal_records(std::span<std::byte> file) {
  constexpr std::size_t kFileHeader = 12, kRecordHeader = 24, kChecksum = 8, kTrailer = 24;
  if (file.size() < kFileHeader + kTrailer) return;
  std::span<std::byte> rest = file.subspan(kFileHeader, file.size() - kFileHeader - kTrailer);
  std::uint64_t checksum = 0;
  const auto add_to_checksum = [&](std::uint64_t size) {
    checksum = XXH3_64bits_withSeed(rest.data(), size, checksum);
    rest = rest.subspan(size);
  };
  std::uint64_t records = 0;
  for (; rest.size() >= kRecordHeader + kChecksum; ++records) {
    std::uint64_t data_size = 0;
    std::uint32_t text_size = 0;
    std::memcpy(&data_size, &rest[8], sizeof data_size);
    std::memcpy(&text_size, &rest[16], sizeof text_size);
    const std::uint64_t room = rest.size() - kRecordHeader - kChecksum;
    if (text_size > room || data_size > room - text_size) break;
    add_to_checksum(kRecordHeader);
    add_to_checksum(text_size);
    add_to_checksum(data_size);
    std::memcpy(rest.data(), &checksum, kChecksum);
    rest = rest.subspan(kChecksum);
  }
  rest = file.last(kTrailer);
  std::memcpy(&checksum, rest.data() - kChecksum, kChecksum);
  const std::uint64_t calls = records - 1;
  std::memcpy(rest.data(), &calls, sizeof calls);
  add_to_checksum(sizeof calls);
  std::memcpy(rest.data(), &checksum, kChecksum);
}

/// Throws the first failure among a server's answers, all of which must be sound frames.
void throw_first_failure(std::span<const std::byte> answers) {
  MemoryStream stream(answers);
  FrameChannel channel(stream, kLinkPatience);
  std::optional<CallFailure> first;
  succeeds([&] {
    while (true) {
      const Frame frame = channel.receive(kLinkPatience);
      if (frame.type == FrameType::Agreed)
        channel.set_version(channel.decode<std::uint32_t>(frame.fields));
      if (frame.type != FrameType::Failed && frame.type != FrameType::Closing) continue;
      const auto failure = channel.decode<CallFailure>(frame.fields);
      expect(failure.code != ErrorCode::Internal, failure.message);
      if (!first) first = failure;
    }
  });
  expect(channel.stream_failed(), "a server sends only sound frames");
  if (first) throw Error(first->code, first->message);
}

/// A peer or a recording may report any code, Internal too, and that is no finding.
void run_script_or_refuse(DeviceIo& device) {
  if (const auto error = run_device_script(device, DeviceScript::Tiled)) {
    throw Error(ErrorCode::DeviceFailed, error->what());
  }
}

std::array<Descriptor, 2> connected_sockets() {
  std::array<int, 2> ends{};
  expect(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
         "sockets are free");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

void fuzz_link_server(std::string_view input) {
  const std::vector<std::byte> calls = resealed(input, reseal_frames);
  ResidentDevice device(small_board(input.size() % 2 == 0));
  std::vector<std::byte> answers;
  MemoryStream stream(calls, &answers);
  serve_session(device, stream);
  device.release();
  expect(!run_device_script(device, DeviceScript::Flat), "the next client finds a working device");
  throw_first_failure(answers);
}

void fuzz_link_client(std::string_view input) {
  const std::vector<std::byte> answers = resealed(input, reseal_frames);
  const auto device = open_link([&] { return std::make_unique<MemoryStream>(answers); },
                                {.name = "peer", .reconnect = Patience(0)});
  run_script_or_refuse(*device);
}

// Someone else has the device, so the lobby itself must answer.
void fuzz_link_lobby(std::string_view input) {
  auto holder = connected_sockets();
  SessionThread sessions(std::make_shared<FakeDevice>());
  sessions.start(std::make_unique<SocketStream>(std::move(holder[0])));

  auto ends = connected_sockets();
  SocketStream visitor(std::move(ends[1]));
  visitor.send(resealed(input, reseal_frames), {}, kLinkPatience);
  Lobby lobby(sessions);
  lobby.add(std::move(ends[0]));
  lobby.attend();
  if (visitor.look_ahead(1).empty()) throw Error(ErrorCode::DeviceTimeout, "no whole greeting");
  FrameType answer{};
  succeeds([&] { answer = FrameChannel(visitor, kLinkPatience).receive(kLinkPatience).type; });
  expect(answer == FrameType::Report || answer == FrameType::Queued || answer == FrameType::Closing,
         "a visitor gets a report, a place in the queue or a refusal");
}

void fuzz_link_status(std::string_view input) {
  const std::vector<std::byte> answers = resealed(input, reseal_frames);
  const DeviceReport report =
      report_on_link([&] { return std::make_unique<MemoryStream>(answers); }, {.name = "peer"});
  expect_json(status_json(report));
  expect_printable(report.detail);
  if (report.resident) expect_printable(to_string(report.resident->queue));
}

void fuzz_board_health(std::string_view input) {
  const BoardHealth board = parse_board_health(input, 0);
  expect(board.pci_address.find('/') == std::string::npos, "a lock's name stays in its folder");
  expect_json(status_json({.board = board}));
  expect_printable(to_string(board.processes));
  const std::string trouble = fault_in(board) + doubt_about(board);
  if (!trouble.empty()) throw Error(ErrorCode::DeviceUnavailable, trouble);
}

void fuzz_recordings(std::string_view input) {
  const std::vector<std::byte> bytes = resealed(input, reseal_records);
  ReplayDevice device(ByteSource::in_memory(bytes, "the recording"));
  run_script_or_refuse(device);
}

}  // namespace calrt::test
