#include "serve/generation_response.h"

namespace calrt::tools {
namespace {

/// A stream with nothing to say sends a comment this often, so that no proxy takes it for dead.
constexpr std::chrono::seconds kKeepAliveInterval{15};
/// Events that are ready go out together, up to about this much.
constexpr std::size_t kEventBatchBytes = std::size_t{16} << 10;

GenerationResult finished_result(const Stream& stream, Metrics& metrics) try {
  GenerationResult result = stream.result();
  if (result.finish_reason == FinishReason::Cancelled) throw cancellation();
  metrics.count_generation(result.stats);
  return result;
} catch (const Error& error) {
  throw ApiError(error);
}

template <typename Writer>
class EventSource {
 public:
  EventSource(std::shared_ptr<Stream> stream, Writer writer, Metrics& metrics)
      : stream_(std::move(stream)), writer_(std::move(writer)), metrics_(metrics) {}

  std::string operator()() {
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + kKeepAliveInterval;
    std::string events;
    while (!has_ended_ && events.size() < kEventBatchBytes) {
      const auto patience = events.empty() ? deadline - Clock::now() : Clock::duration{};
      if (!stream_->wait_for_next(std::chrono::ceil<std::chrono::milliseconds>(patience))) {
        return events.empty() ? ": keep-alive\n\n" : events;
      }
      const std::optional<Piece> piece = stream_->next();
      has_ended_ = !piece;
      events += piece ? writer_.events_for(*piece) : last_events();
    }
    return events;
  }

 private:
  std::string last_events() try {
    return writer_.closing_events(finished_result(*stream_, metrics_));
  } catch (const ApiError& error) {
    return writer_.error_event(error);
  }

  std::shared_ptr<Stream> stream_;
  Writer writer_;
  Metrics& metrics_;
  bool has_ended_ = false;
};

}  // namespace

ApiError cancellation() {
  return {503, "cancelled",
          "the request was cancelled: the server is stopping, or the client closed its side of the "
          "connection"};
}

template <typename Writer>
HttpResponse whole_response(const Stream& stream, Writer writer, Metrics& metrics) {
  return {.body = writer.whole(finished_result(stream, metrics))};
}

template <typename Writer>
HttpResponse streamed_response(std::shared_ptr<Stream> stream, Writer writer, Metrics& metrics) {
  return {.body = writer.opening_events(),
          .headers = {{"Content-Type", "text/event-stream; charset=utf-8"},
                      {"Cache-Control", "no-cache"},
                      {"X-Accel-Buffering", "no"}},  // Tells nginx to pass each event on.
          .more = EventSource(std::move(stream), std::move(writer), metrics)};
}

template HttpResponse whole_response(const Stream&, ReplyWriter, Metrics&);
template HttpResponse streamed_response(std::shared_ptr<Stream>, ReplyWriter, Metrics&);
template HttpResponse whole_response(const Stream&, ResponsesWriter, Metrics&);
template HttpResponse streamed_response(std::shared_ptr<Stream>, ResponsesWriter, Metrics&);

}  // namespace calrt::tools
