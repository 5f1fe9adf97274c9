#include "link/client.h"

#include <algorithm>
#include <array>
#include <thread>

#include "link/channel.h"
#include "link/events.h"
#include "support/copy_bytes.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr double kMaxLinkSeconds = 7 * 24 * 3600;

// What a peer says ends up in logs and on terminals.
[[noreturn]] void fail_with_peers_words(ErrorCode code, std::string_view message) {
  throw Error(code, printable(message, "\n"));
}

[[noreturn]] void fail_on_answer(const FrameChannel& channel, const Frame& frame) {
  if (frame.type == FrameType::Closing) {
    const auto reason = channel.decode<CallFailure>(frame.fields);
    const bool refusal =
        reason.code == ErrorCode::DeviceBusy || reason.code == ErrorCode::DeviceUnavailable;
    fail_with_peers_words(refusal ? reason.code : ErrorCode::DeviceLost, reason.message);
  }
  fail(ErrorCode::DeviceLost, "the server answered with a frame of type {}",
       static_cast<std::uint32_t>(frame.type));
}

Frame receive_answer(FrameChannel& channel, Patience patience) {
  for (const LinkDeadline deadline(patience);;) {
    const Frame frame = channel.receive(patience);
    if (!channel.may_skip(frame)) return frame;
    if (deadline.passed() || WaitWatch::given_up()) fail_stalled("waiting for an answer", patience);
  }
}

void send_hello(FrameChannel& channel, Errand errand) try {
  // A server of version 1 reads only the first number.
  if (errand == Errand::Use) {
    channel.queue_value(FrameType::Hello, std::array{kFirstLinkVersion, kLinkVersion});
  } else {
    channel.queue_value(FrameType::Hello, std::array{kFirstLinkVersion, kLinkVersion,
                                                     static_cast<std::uint32_t>(errand)});
  }
  channel.flush();
} catch (const Error& error) {
  // A busy server may say so and hang up without listening, and its answer can still be read.
  if (error.code() != ErrorCode::DeviceLost) throw;
}

// The server reads the second Hello when this client's turn has come.
Frame await_turn(FrameChannel& channel, const Frame& queued, const LinkDeadline& deadline) {
  const std::string reason = channel.decode<CallFailure>(queued.fields).message;
  log_info("waiting in the queue: {}", printable(reason));
  channel.start_over();
  send_hello(channel, Errand::Use);
  try {
    return channel.receive(deadline.left());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::DeviceTimeout || WaitWatch::given_up()) throw;
    fail_with_peers_words(ErrorCode::DeviceBusy, reason);
  }
}

// One connection, from its greeting on.
struct LinkConnection {
  LinkConnection(std::unique_ptr<ByteStream> opened, Patience patience, Patience greeting,
                 const LinkDeadline& turn)
      : stream(std::move(opened)), channel(*stream, patience) {
    send_hello(channel, turn.passed() ? Errand::Use : Errand::Queue);
    Frame answer = channel.receive(greeting);
    if (answer.type == FrameType::Queued) answer = await_turn(channel, answer, turn);
    if (answer.type == FrameType::Agreed) {
      const auto version = channel.decode<std::uint32_t>(answer.fields);
      if (version < kFirstLinkVersion || version > kLinkVersion) {
        fail(ErrorCode::DeviceLost, "the server chose link version {}, which was not offered",
             version);
      }
      channel.set_version(version);
      answer = receive_answer(channel, patience);
    }
    if (answer.type != FrameType::Done) fail_on_answer(channel, answer);
    channel.decode(answer.fields, capabilities);
    capabilities.name = printable(capabilities.name);
  }

  std::unique_ptr<ByteStream> stream;
  FrameChannel channel;
  DeviceCapabilities capabilities;
};

class LinkDevice final : public CallDevice<LinkDevice> {
 public:
  LinkDevice(Connector connect, LinkOptions options)
      : connect_(std::move(connect)), options_(std::move(options)) {
    link_ = connect_within(options_.wait, ErrorCode::DeviceUnavailable);
    capabilities_ = link_->capabilities;
  }

  ~LinkDevice() override {
    try {
      if (link_) link_->channel.flush();
    } catch (const std::exception& error) {
      log_info("{}: the last calls were not sent: {}", options_.name, error.what());
    }
  }

  const DeviceCapabilities& capabilities() const override { return capabilities_; }

  void expect_greedy(std::uint32_t tokens) override {
    // Only a server that knows the note reports this.
    if (!capabilities_.runs_ahead) return;
    on_link("expect_greedy",
            [&](FrameChannel& channel) { channel.queue_value(FrameType::ExpectGreedy, tokens); });
  }

  template <typename Call>
  CallResult<Call> handle(const Call& call, CallBytes bytes) {
    post(call);
    if constexpr (std::same_as<Call, AttachCall>) last_job_ = 0;
    if constexpr (std::same_as<Call, CopyCall>) {
      unanswered_bytes_ += std::min<std::uint64_t>(call.size, kMaxFrameBytes);
    }
    if constexpr (CallTraits<Call>::kAnswered) return result<Call>(options_.patience, bytes.read);
  }

  void handle(WriteCall call, CallBytes bytes) {
    ByteView rest = bytes.written;
    do {
      call.size = std::min(rest.size(), kWritePieceBytes);
      post(call, rest.first(call.size));
      unanswered_bytes_ += call.size;
      call.to.address += call.size;
      rest = rest.subspan(call.size);
    } while (!rest.empty());
  }

  JobId handle(const SubmitCall& call, CallBytes /*bytes*/) {
    post(call);
    on_link("submit", [](FrameChannel& channel) { channel.flush(); });
    return ++last_job_;
  }

  void handle(WaitCall call, CallBytes /*bytes*/) {
    call.timeout_ms = std::min<std::uint64_t>(call.timeout_ms, kForever.count());
    post(call);
    // The job's time starts only when the server has worked through what was sent before.
    const bool backlog = unanswered_bytes_ > kBatchBytes;
    result<WaitCall>(Patience(call.timeout_ms) +
                     (backlog ? options_.patience : std::min(options_.patience, kVerdictGrace)));
  }

  void handle(ResetCall /*call*/, CallBytes /*bytes*/) {
    try {
      if (link_) return reset_far_end();
    } catch (const Error&) {
      if (link_) throw;
    }
    auto link = connect_within(std::max(options_.wait, options_.reconnect), ErrorCode::DeviceLost);
    if (encode(link->capabilities) != encode(capabilities_)) {
      fail(ErrorCode::DeviceLost, "{}: it served {} and now serves another device, {}; start again",
           options_.name, quote(capabilities_.name), quote(link->capabilities.name));
    }
    link_ = std::move(link);
    reset_far_end();
  }

 private:
  // Fails with DeviceBusy or `failure`, or with DeviceTimeout if it is given up.
  std::unique_ptr<LinkConnection> connect_within(Patience patience, ErrorCode failure) const {
    const LinkDeadline deadline(patience);
    // A server that was there before greets at once, or as soon as it has cleaned up.
    const Patience greeting = failure == ErrorCode::DeviceLost
                                  ? std::min(options_.patience, kHandoverPatience + kVerdictGrace)
                                  : options_.patience;
    for (bool first = true;; first = false) {
      try {
        return std::make_unique<LinkConnection>(connect_(), options_.patience, greeting, deadline);
      } catch (const Error& error) {
        if (WaitWatch::given_up()) {
          fail(ErrorCode::DeviceTimeout, "{}: {}", options_.name, error.what());
        }
        const bool busy = error.code() == ErrorCode::DeviceBusy;
        // After a loss even a refusal may pass: udev sets permissions after a device appears.
        const bool may_pass =
            busy || error.code() == ErrorCode::DeviceLost || failure == ErrorCode::DeviceLost;
        if (!may_pass || deadline.passed()) {
          fail(busy ? ErrorCode::DeviceBusy : failure, "{}: {}{}", options_.name, error.what(),
               busy ? "; to wait for it, add wait=SECONDS to the device's options" : "");
        }
        if (first) log_info("waiting for {}: {}", options_.name, error.what());
      }
      std::this_thread::sleep_for(std::min(kRetryInterval, deadline.left()));
    }
  }

  // Runs `use`. A failure in it is the link's own, and ends the connection.
  template <typename Use>
  void on_link(std::string_view call, const Use& use) {
    if (!link_) {
      fail(ErrorCode::DeviceLost, "{}: {}: the link was lost; reset the device", options_.name,
           call);
    }
    try {
      use(link_->channel);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::LimitExceeded) throw;
      link_.reset();
      fail(error.code() == ErrorCode::DeviceTimeout ? error.code() : ErrorCode::DeviceLost,
           "{}: {}: {}", options_.name, call, error.what());
    }
  }

  template <typename Call>
  void post(const Call& call, ByteView data = {}) {
    on_link(CallTraits<Call>::kName, [&](FrameChannel& channel) {
      channel.queue_value(frame_type(CallTraits<Call>::kKind), call, data);
    });
  }

  // One round trip: fills `bytes` and returns the result's fields, or throws the device's error.
  ByteView answer(std::string_view call, Patience patience, std::span<std::byte> bytes = {}) {
    Frame frame;
    CallFailure failure;
    on_link(call, [&](FrameChannel& channel) {
      channel.flush();
      do {
        frame = receive_answer(channel, patience);
        if (frame.type == FrameType::Failed) return channel.decode(frame.fields, failure);
        if (frame.type != FrameType::Done && frame.type != FrameType::Data)
          fail_on_answer(channel, frame);
        const bool fits = frame.type == FrameType::Done
                              ? frame.data.size() == bytes.size()
                              : !frame.data.empty() && frame.data.size() <= bytes.size();
        if (!fits) {
          fail(ErrorCode::DeviceLost, "the server sent {} bytes where {} were due",
               frame.data.size(), bytes.size());
        }
        copy_bytes(frame.data, bytes.data());
        bytes = bytes.subspan(frame.data.size());
      } while (frame.type == FrameType::Data);
    });
    unanswered_bytes_ = 0;
    if (frame.type == FrameType::Failed) fail_with_peers_words(failure.code, failure.message);
    return frame.fields;
  }

  template <typename Call>
  CallResult<Call> result(Patience patience, std::span<std::byte> bytes = {}) {
    [[maybe_unused]] const ByteView fields = answer(CallTraits<Call>::kName, patience, bytes);
    if constexpr (!std::is_void_v<CallResult<Call>>) {
      CallResult<Call> value{};
      on_link(CallTraits<Call>::kName,
              [&](FrameChannel& channel) { channel.decode(fields, value); });
      return value;
    }
  }

  void reset_far_end() {
    post(ResetCall{});
    result<ResetCall>(options_.patience);
  }

  Connector connect_;
  LinkOptions options_;
  std::unique_ptr<LinkConnection> link_;  // Null while the link is lost.
  DeviceCapabilities capabilities_;
  JobId last_job_ = 0;
  std::uint64_t unanswered_bytes_ = 0;
};

}  // namespace

LinkOptions LinkOptions::from(const DeviceUri& uri, std::string name) {
  const auto seconds = [&uri](std::string_view option, double min, Patience otherwise) {
    const auto given = uri.number(option, min, kMaxLinkSeconds);
    return given ? std::chrono::ceil<Patience>(std::chrono::duration<double>(*given)) : otherwise;
  };
  return {.name = std::move(name),
          .wait = seconds("wait", 0, Patience(0)),
          .patience = seconds("timeout", 0.001, kLinkPatience)};
}

DeviceReport report_on_link(const Connector& connect, const LinkOptions& options) try {
  const Patience patience = std::min(options.patience, kReportPatience);
  const std::unique_ptr<ByteStream> stream = connect();
  FrameChannel channel(*stream, patience);
  send_hello(channel, Errand::Ask);
  const Frame answer = channel.receive(patience);
  // A server that does not know the question takes it for a client, who leaves at once.
  if (answer.type == FrameType::Agreed || answer.type == FrameType::Done) {
    return {.state = DeviceReport::State::Free, .detail = "the server tells no more"};
  }
  if (answer.type != FrameType::Report) fail_on_answer(channel, answer);
  channel.set_version(kLinkVersion);
  auto resident = channel.decode<ResidentReport>(answer.fields);
  return {.state = resident.holder ? DeviceReport::State::Busy : DeviceReport::State::Free,
          .resident = std::move(resident)};
} catch (const Error& error) {
  if (error.code() != ErrorCode::DeviceBusy) {
    fail(ErrorCode::DeviceUnavailable, "{}: {}", options.name, error.what());
  }
  return {.state = DeviceReport::State::Busy, .detail = error.what()};
}

std::shared_ptr<DeviceIo> open_link(Connector connect, LinkOptions options) {
  return std::make_shared<LinkDevice>(std::move(connect), std::move(options));
}

}  // namespace calrt
