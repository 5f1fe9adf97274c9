#include "link/socket/lobby.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "link/channel.h"
#include "support/log.h"

namespace calrt {
namespace {

// A few words to a socket that has carried none go at once, or never.
constexpr Patience kLobbyPatience{200};
constexpr std::size_t kMaxHelloBytes = 4096;

/// Nothing until the first frame is whole. What is no sound Hello is for a session to refuse.
std::optional<Errand> errand_of(SocketStream& stream) {
  FrameHeader header;
  ByteView bytes = stream.look_ahead(sizeof header);
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  std::array<std::uint32_t, 3> numbers{};
  if (header.magic != kFrameMagic || header.type != FrameType::Hello || header.data_bytes != 0 ||
      header.field_bytes < sizeof numbers || header.field_bytes > kMaxHelloBytes) {
    return Errand::Use;
  }
  bytes = stream.look_ahead(sizeof header + header.field_bytes).subspan(sizeof header);
  if (bytes.size() < header.field_bytes) return std::nullopt;
  if (header.checksum != frame_checksum(header, bytes, {})) return Errand::Use;
  std::memcpy(numbers.data(), bytes.data(), sizeof numbers);
  return static_cast<Errand>(numbers[2]);
}

/// Returns whether the client could be told.
template <typename Value>
bool tell_visitor(ByteStream& stream, FrameType type, const Value& value,
                  std::uint32_t version = kFirstLinkVersion) try {
  FrameChannel channel(stream, kLobbyPatience);
  channel.set_version(version);
  channel.queue_value(type, value);
  channel.flush();
  return true;
} catch (const Error& error) {
  log_info("a client left before its answer: {}", error.what());
  return false;
}

}  // namespace

void Lobby::add(Descriptor client) {
  auto stream = std::make_unique<SocketStream>(std::move(client));
  ProcessInfo process = stream->peer();
  visitors_.push_back({.stream = std::move(stream), .process = std::move(process)});
}

Patience Lobby::watch(std::vector<pollfd>& watched) const {
  Patience soonest = kForever;
  for (const Visitor& visitor : visitors_) {
    watched.push_back({.fd = visitor.stream->descriptor(),
                       .events = static_cast<short>(visitor.errand ? POLLRDHUP : POLLIN)});
    if (!visitor.is_queued) soonest = std::min(soonest, visitor.deadline.left());
  }
  return soonest;
}

void Lobby::attend() {
  ahead_ = 0;
  for (auto visitor = visitors_.begin(); visitor != visitors_.end();) {
    visitor = attend_to(*visitor) ? std::next(visitor) : visitors_.erase(visitor);
  }
}

bool Lobby::attend_to(Visitor& visitor) {
  if (!visitor.errand) {
    visitor.errand = errand_of(*visitor.stream);
    if (!visitor.errand) {
      if (!visitor.deadline.passed()) return !visitor.stream->has_ended();
      tell_visitor(*visitor.stream, FrameType::Closing,
                   CallFailure{ErrorCode::DeviceTimeout, "a client must start with Hello"});
      return false;
    }
    if (visitor.errand == Errand::Ask) {
      tell_visitor(*visitor.stream, FrameType::Report, report(), kLinkVersion);
      return false;
    }
    // A client that follows straight on another must not find the device busy.
    const bool is_next = ahead_ == 0 && sessions_.client_has_left();
    visitor.deadline = LinkDeadline(is_next ? kHandoverPatience : Patience(0));
  }
  if (ahead_ == 0 && sessions_.idle_within(Patience(0))) {
    sessions_.start(std::move(visitor.stream), std::move(visitor.process));
    return false;
  }
  if (visitor.stream->has_ended()) return false;
  if (!visitor.is_queued && visitor.deadline.passed() && !queue_or_turn_away(visitor)) return false;
  ++ahead_;
  return true;
}

bool Lobby::queue_or_turn_away(Visitor& visitor) {
  CallFailure busy{ErrorCode::DeviceBusy,
                   sessions_.client_has_left()
                       ? "the device is busy with a job whose client has left"
                       : "the device is busy with another client"};
  if (const auto holder = sessions_.report().holder)
    busy.message += ", " + to_string(holder->process);
  if (ahead_ > 0) busy.message += fmt::format(", and has {} waiting", ahead_);
  visitor.is_queued = visitor.errand == Errand::Queue && ahead_ < kMaxQueuedClients;
  visitor.stream->skip_what_was_seen();
  return tell_visitor(*visitor.stream, visitor.is_queued ? FrameType::Queued : FrameType::Closing,
                      busy) &&
         visitor.is_queued;
}

ResidentReport Lobby::report() {
  ResidentReport report = sessions_.report();
  for (const Visitor& visitor : visitors_) {
    if (visitor.errand && visitor.errand != Errand::Ask) report.queue.push_back(visitor.process);
  }
  return report;
}

}  // namespace calrt
