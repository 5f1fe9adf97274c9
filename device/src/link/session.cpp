#include "link/session.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "link/channel.h"
#include "link/gather.h"
#include "link/job_numbers.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

// Bounds what a client can make the server remember between two attaches.
constexpr std::size_t kMaxJobGaps = 1U << 16;

CallFailure failure_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return {ours != nullptr ? ours->code() : ErrorCode::Internal,
          std::string(std::string_view(error.what()).substr(0, kMaxFailureBytes))};
}

void send_closing(FrameChannel& channel, const std::exception& reason) {
  try {
    channel.queue_value(FrameType::Closing, failure_of(reason));
    channel.flush();
  } catch (const Error& error) {
    log_info("a client left without hearing why: {}", error.what());
  }
}

// An exception that leaves one of these functions is the link's, and ends the session. The
// device's errors are caught in attempt(), and wait in failure_ for a call that has an answer.
class LinkSession {
 public:
  LinkSession(DeviceIo& device, FrameChannel& channel)
      : device_(device), channel_(channel), gatherer_(device) {}

  void greet(const Frame& hello) {
    if (hello.type != FrameType::Hello)
      fail(ErrorCode::DeviceLost, "a client must start with Hello");
    // A client of version 1 gives one number. Whatever a later one adds comes after the two.
    WireReader reader(hello.fields, ErrorCode::DeviceLost, "Hello", kFirstLinkVersion);
    const auto oldest = reader.read<std::uint32_t>();
    const auto newest = reader.remaining() > 0 ? reader.read<std::uint32_t>() : oldest;
    const std::uint32_t version = std::min(newest, kLinkVersion);
    if (version < std::max(oldest, kFirstLinkVersion)) {
      fail(ErrorCode::DeviceUnavailable,
           "the server speaks link version {} to {} and the client {} to {}; update the older one",
           kFirstLinkVersion, kLinkVersion, oldest, newest);
    }
    if (version > kFirstLinkVersion) channel_.queue_value(FrameType::Agreed, version);
    channel_.set_version(version);
    DeviceCapabilities capabilities = device_.capabilities();
    capabilities.strided_read = true;
    answer_with(capabilities);
  }

  void handle(const Frame& frame) {
    if (frame.type == FrameType::Part) return add_part(frame.data);
    if (parts_.empty()) return dispatch(frame);
    add_part(frame.fields);
    const std::vector<std::byte> fields = std::exchange(parts_, {});
    dispatch({frame.type, fields, frame.data});
  }

 private:
  void add_part(ByteView part) {
    if (part.size() > kMaxDescriptionBytes - parts_.size()) {
      fail(ErrorCode::DeviceLost, "a description is longer than {} bytes", kMaxDescriptionBytes);
    }
    parts_.insert(parts_.end(), part.begin(), part.end());
  }

  void dispatch(const Frame& frame) {
    const auto serve_if_meant = [&]<typename Call>(Call& call) {
      if (frame.type != frame_type(CallTraits<Call>::kKind)) return false;
      channel_.decode(frame.fields, call);
      serve(call, frame.data);
      if (frame.fields.size() > kBatchBytes) call = Call();
      return true;
    };
    if (std::apply([&](auto&... calls) { return (serve_if_meant(calls) || ...); }, calls_)) return;
    if (channel_.may_skip(frame)) return take_note(frame);
    fail(ErrorCode::DeviceLost, "a client may not send a frame of type {}",
         static_cast<std::uint32_t>(frame.type));
  }

  void take_note(const Frame& note) {
    if (note.type != FrameType::ExpectGreedy) return;
    const auto tokens = channel_.decode<std::uint32_t>(note.fields);
    attempt([&] { device_.expect_greedy(tokens); });
  }

  template <typename Call>
  void serve(const Call& call, ByteView /*data*/) {
    if constexpr (std::same_as<Call, AttachCall> || std::same_as<Call, ResetCall>) {
      failure_.reset();
      jobs_ = {};
    }
    std::uint64_t result = 0;
    attempt([&] { result = make_call(device_, call); });
    if constexpr (!std::is_void_v<CallResult<Call>>) {
      answer_with(static_cast<CallResult<Call>>(result));
    } else if constexpr (CallTraits<Call>::kAnswered) {
      answer();
    }
  }

  void serve(const WriteCall& call, ByteView data) {
    if (call.size != data.size()) {
      fail(ErrorCode::DeviceLost, "a write of {} bytes came with {}", call.size, data.size());
    }
    attempt([&] { device_.write(call.to, data); });
  }

  void serve(const ReadCall& call, ByteView /*data*/) {
    ByteView piece;
    std::uint64_t done = 0;
    while (attempt([&] { piece = gatherer_.next(call, done); })) {
      done += piece.size();
      if (done == call.size) break;
      channel_.queue(FrameType::Data, {}, piece);
    }
    answer(piece);
  }

  void serve(const SubmitCall& call, ByteView /*data*/) {
    jobs_.add(attempt([&] { make_call(device_, call); }));
    if (jobs_.gap_count() > kMaxJobGaps) {
      fail(ErrorCode::DeviceLost, "the device has refused over {} jobs", kMaxJobGaps);
    }
  }

  void serve(const WaitCall& call, ByteView /*data*/) {
    const JobNumbers::Job job = jobs_.find(call.job);
    const Patience timeout(std::min<std::uint64_t>(call.timeout_ms, kForever.count()));
    attempt([&] {
      if (job.ran || job.on_device > 0) device_.wait(job.on_device, timeout);
      if (!job.ran) {
        fail(ErrorCode::DeviceRefused, "job {} never ran: it, or a call before it, was refused",
             call.job);
      }
    });
    answer();
  }

  // Done even behind a failure: it can do no harm, and the client takes the row to be empty.
  void serve(const ResetRowCall& call, ByteView /*data*/) {
    std::optional<CallFailure> earlier = std::exchange(failure_, std::nullopt);
    attempt([&] { make_call(device_, call); });
    if (earlier) failure_ = std::move(earlier);
  }

  // Calls behind a failed one are dropped, as they would not have been made had the client known.
  template <typename Call>
  bool attempt(const Call& call) {
    try {
      if (!failure_) call();
    } catch (const std::exception& error) {
      failure_ = failure_of(error);
    }
    return !failure_;
  }

  void answer(ByteView data = {}) {
    if (failure_) {
      channel_.queue_value(FrameType::Failed, *failure_);
      failure_.reset();
    } else {
      channel_.queue(FrameType::Done, {}, data);
    }
    channel_.flush();
  }

  template <typename Value>
  void answer_with(const Value& result) {
    if (failure_) return answer();
    channel_.queue_value(FrameType::Done, result);
    channel_.flush();
  }

  DeviceIo& device_;
  FrameChannel& channel_;
  Gatherer gatherer_;
  JobNumbers jobs_;
  std::vector<std::byte> parts_;
  EveryCall calls_;  // Kept for the room in their lists, unless that is large.
  std::optional<CallFailure> failure_;
};

}  // namespace

void serve_session(DeviceIo& device, ByteStream& stream) {
  FrameChannel channel(stream, kLinkPatience);
  LinkSession session(device, channel);
  // A client that dies while it waits for a hung job must not hold the device for its whole
  // timeout.
  std::optional<LinkDeadline> abandoned;
  const WaitWatch watch([&] {
    if (!abandoned && stream.has_ended()) abandoned.emplace(kAbandonedJobPatience);
    return abandoned && abandoned->passed();
  });
  try {
    session.greet(channel.receive(kGreetingPatience));
    log_info("a client has the device");
    while (true) session.handle(channel.receive(kForever));
  } catch (const std::exception& error) {
    if (channel.stream_failed()) return log_info("the client is gone: {}", error.what());
    log_warning("dropped a client: {}", error.what());
    send_closing(channel, error);
  }
}

}  // namespace calrt
