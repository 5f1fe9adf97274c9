#include "link/client.h"

#include <algorithm>
#include <thread>

#include "link/channel.h"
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

[[noreturn]] void fail_on_answer(const Frame& frame) {
  if (frame.type == FrameType::Closing) {
    const auto reason = decode_fields<CallFailure>(frame.fields);
    const bool refusal =
        reason.code == ErrorCode::DeviceBusy || reason.code == ErrorCode::DeviceUnavailable;
    fail_with_peers_words(refusal ? reason.code : ErrorCode::DeviceLost, reason.message);
  }
  fail(ErrorCode::DeviceLost, "the server answered with a frame of type {}",
       static_cast<std::uint32_t>(frame.type));
}

// One connection, from its greeting on.
struct LinkConnection {
  LinkConnection(std::unique_ptr<ByteStream> opened, Patience patience)
      : stream(std::move(opened)), channel(*stream, patience) {
    try {
      channel.queue_value(FrameType::Hello, kLinkVersion);
      channel.flush();
    } catch (const Error& error) {
      // A busy server says so and hangs up without listening, and its answer can still be read.
      if (error.code() != ErrorCode::DeviceLost) throw;
    }
    const Frame answer = channel.receive(patience);
    if (answer.type != FrameType::Done) fail_on_answer(answer);
    decode_fields(answer.fields, capabilities);
    capabilities.name = printable(capabilities.name);
  }

  std::unique_ptr<ByteStream> stream;
  FrameChannel channel;
  DeviceCapabilities capabilities;
};

bool same_capabilities(const DeviceCapabilities& a, const DeviceCapabilities& b) {
  std::vector<std::byte> first;
  std::vector<std::byte> second;
  encode(first, a);
  encode(second, b);
  return first == second;
}

class LinkDevice final : public DeviceIo {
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

  bool attach(const PackageDescription& package) override {
    post("attach", CallKind::Attach, package);
    last_job_ = 0;
    return result<bool>("attach");
  }

  GraphId load(const GraphDescription& graph) override {
    post("load", CallKind::Load, graph);
    return result<GraphId>("load");
  }

  void write(DeviceAddress to, ByteView bytes) override {
    do {
      const ByteView piece = bytes.first(std::min(bytes.size(), kWritePieceBytes));
      post("write", CallKind::Write, WriteCall{to, piece.size()}, piece);
      unanswered_bytes_ += piece.size();
      to.address += piece.size();
      bytes = bytes.subspan(piece.size());
    } while (!bytes.empty());
  }

  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    post("read", CallKind::Read, ReadCall{from, bytes.size(), stride});
    answer("read", options_.patience, bytes);
  }

  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) override {
    post("copy", CallKind::Copy, CopyCall{from, to, size});
    unanswered_bytes_ += std::min<std::uint64_t>(size, kMaxFrameBytes);
  }

  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override {
    submit_.graph = graph;
    submit_.slot = slot;
    submit_.csrs.assign(csrs.begin(), csrs.end());
    post("submit", CallKind::Submit, submit_);
    on_link("submit", [](FrameChannel& channel) { channel.flush(); });
    return ++last_job_;
  }

  void wait(JobId job, std::chrono::milliseconds timeout) override {
    timeout = std::clamp(timeout, Patience(0), kForever);
    post("wait", CallKind::Wait, WaitCall{job, static_cast<std::uint64_t>(timeout.count())});
    // The job's time starts only when the server has worked through what was sent before.
    const bool backlog = unanswered_bytes_ > kBatchBytes;
    answer("wait",
           timeout + (backlog ? options_.patience : std::min(options_.patience, kVerdictGrace)));
  }

  void reset_row(std::uint32_t row) override { post("reset_row", CallKind::ResetRow, row); }

  void reset() override {
    try {
      if (link_) return reset_far_end();
    } catch (const Error&) {
      if (link_) throw;
    }
    auto link = connect_within(std::max(options_.wait, options_.reconnect), ErrorCode::DeviceLost);
    if (!same_capabilities(link->capabilities, capabilities_)) {
      fail(ErrorCode::DeviceLost, "{}: it served {} and now serves another device, {}; start again",
           options_.name, quote(capabilities_.name), quote(link->capabilities.name));
    }
    link_ = std::move(link);
    reset_far_end();
  }

 private:
  // Fails with DeviceBusy or `failure`.
  std::unique_ptr<LinkConnection> connect_within(Patience patience, ErrorCode failure) const {
    const LinkDeadline deadline(patience);
    for (bool first = true;; first = false) {
      try {
        return std::make_unique<LinkConnection>(connect_(), options_.patience);
      } catch (const Error& error) {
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
  void post(std::string_view name, CallKind kind, const Call& call, ByteView data = {}) {
    on_link(name,
            [&](FrameChannel& channel) { channel.queue_value(frame_type(kind), call, data); });
  }

  // One round trip: fills `bytes` and returns the result's fields, or throws the device's error.
  ByteView answer(std::string_view call, Patience patience, std::span<std::byte> bytes = {}) {
    Frame frame;
    CallFailure failure;
    on_link(call, [&](FrameChannel& channel) {
      channel.flush();
      do {
        frame = channel.receive(patience);
        if (frame.type == FrameType::Failed) return decode_fields(frame.fields, failure);
        if (frame.type != FrameType::Done && frame.type != FrameType::Data) fail_on_answer(frame);
        const bool fits = frame.type == FrameType::Done
                              ? frame.data.size() == bytes.size()
                              : !frame.data.empty() && frame.data.size() <= bytes.size();
        if (!fits) {
          fail(ErrorCode::DeviceLost, "the server sent {} bytes where {} were due",
               frame.data.size(), bytes.size());
        }
        std::ranges::copy(frame.data, bytes.begin());
        bytes = bytes.subspan(frame.data.size());
      } while (frame.type == FrameType::Data);
    });
    unanswered_bytes_ = 0;
    if (frame.type == FrameType::Failed) fail_with_peers_words(failure.code, failure.message);
    return frame.fields;
  }

  template <typename Value>
  Value result(std::string_view call) {
    const ByteView fields = answer(call, options_.patience);
    Value value{};
    on_link(call, [&](FrameChannel&) { decode_fields(fields, value); });
    return value;
  }

  void reset_far_end() {
    on_link("reset", [](FrameChannel& channel) { channel.queue(frame_type(CallKind::Reset)); });
    answer("reset", options_.patience);
  }

  Connector connect_;
  LinkOptions options_;
  std::unique_ptr<LinkConnection> link_;  // Null while the link is lost.
  DeviceCapabilities capabilities_;
  SubmitCall submit_;  // Kept for the room in its list.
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

std::shared_ptr<DeviceIo> open_link(Connector connect, LinkOptions options) {
  return std::make_shared<LinkDevice>(std::move(connect), std::move(options));
}

}  // namespace calrt
