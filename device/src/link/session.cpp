#include "link/session.h"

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

// Last words are a courtesy, and not worth holding the device for.
constexpr Patience kPartingPatience{200};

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
    // Whatever a later version adds comes after its number.
    const auto version =
        WireReader(hello.fields, ErrorCode::DeviceLost, "Hello").read<std::uint32_t>();
    if (version != kLinkVersion) {
      fail(ErrorCode::DeviceUnavailable,
           "the server speaks link version {} and the client {}; update the older one",
           kLinkVersion, version);
    }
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
    if (frame.type <= frame_type(CallKind::Reset)) {
      switch (static_cast<CallKind>(frame.type)) {
        case CallKind::Attach:
          return attach(decode_fields<PackageDescription>(frame.fields));
        case CallKind::Load:
          return load(decode_fields<GraphDescription>(frame.fields));
        case CallKind::Write:
          return write(decode_fields<WriteCall>(frame.fields), frame.data);
        case CallKind::Read:
          return read(decode_fields<ReadCall>(frame.fields));
        case CallKind::Copy:
          return copy(decode_fields<CopyCall>(frame.fields));
        case CallKind::Submit:
          return submit(frame.fields);
        case CallKind::Wait:
          return wait(decode_fields<WaitCall>(frame.fields));
        case CallKind::ResetRow:
          return reset_row(decode_fields<std::uint32_t>(frame.fields));
        case CallKind::Reset:
          return reset();
      }
    }
    fail(ErrorCode::DeviceLost, "a client may not send a frame of type {}",
         static_cast<std::uint32_t>(frame.type));
  }

  void attach(const PackageDescription& package) {
    start_over();
    bool in_place = false;
    attempt([&] { in_place = device_.attach(package); });
    answer_with(in_place);
  }

  void load(const GraphDescription& graph) {
    GraphId loaded = 0;
    attempt([&] { loaded = device_.load(graph); });
    answer_with(loaded);
  }

  void write(const WriteCall& call, ByteView data) {
    if (call.size != data.size()) {
      fail(ErrorCode::DeviceLost, "a write of {} bytes came with {}", call.size, data.size());
    }
    attempt([&] { device_.write(call.to, data); });
  }

  void read(const ReadCall& call) {
    ByteView piece;
    std::uint64_t done = 0;
    while (attempt([&] { piece = gatherer_.next(call, done); })) {
      done += piece.size();
      if (done == call.size) break;
      channel_.queue(FrameType::Data, {}, piece);
    }
    answer(piece);
  }

  void copy(const CopyCall& call) {
    attempt([&] { device_.copy(call.from, call.to, call.size); });
  }

  void submit(ByteView fields) {
    decode_fields(fields, submit_);
    jobs_.add(attempt([&] { device_.submit(submit_.graph, submit_.slot, submit_.csrs); }));
    if (jobs_.gap_count() > kMaxJobGaps) {
      fail(ErrorCode::DeviceLost, "the device has refused over {} jobs", kMaxJobGaps);
    }
  }

  void wait(const WaitCall& call) {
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
  void reset_row(std::uint32_t row) {
    std::optional<CallFailure> earlier = std::exchange(failure_, std::nullopt);
    attempt([&] { device_.reset_row(row); });
    if (earlier) failure_ = std::move(earlier);
  }

  void reset() {
    start_over();
    attempt([&] { device_.reset(); });
    answer();
  }

  void start_over() {
    failure_.reset();
    jobs_ = {};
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
  SubmitCall submit_;  // Kept for the room in its list.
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

void turn_away(ByteStream& stream, const Error& reason) {
  FrameChannel channel(stream, kPartingPatience);
  send_closing(channel, reason);
}

}  // namespace calrt
