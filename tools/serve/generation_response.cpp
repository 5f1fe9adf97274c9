#include "serve/generation_response.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace calrt::tools {
namespace {

/// A stream with nothing to say sends a comment this often, so that no proxy takes it for dead.
constexpr std::chrono::seconds kKeepAliveInterval{15};
/// Events that are ready go out together, up to about this much.
constexpr std::size_t kEventBatchBytes = std::size_t{16} << 10;
/// Only one choice can be waited for, so the others are looked at this often.
constexpr std::chrono::milliseconds kChoicePollInterval{20};

/// A choice that does not finish ends the others too.
GenerationResult finished_result(const Streams& streams, std::size_t choice, Metrics& metrics) try {
  GenerationResult result = streams[choice].result();
  if (result.finish_reason == FinishReason::Cancelled) throw cancellation();
  metrics.count_generation(result.stats);
  return result;
} catch (const Error& error) {
  cancel_all(streams);
  throw ApiError(error);
}

template <typename Writer>
class EventSource {
 public:
  EventSource(std::shared_ptr<Streams> streams, Writer writer, Metrics& metrics, RequestLog& log)
      : streams_(std::move(streams)),
        writer_(std::move(writer)),
        metrics_(metrics),
        log_(log),
        open_(streams_->size()) {
    std::iota(open_.begin(), open_.end(), 0);
  }

  std::string operator()() {
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + kKeepAliveInterval;
    std::string events;
    while (!open_.empty() && events.size() < kEventBatchBytes) {
      if (take_next(events)) continue;
      if (!events.empty()) break;
      const auto patience = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      if (patience.count() <= 0) return ": keep-alive\n\n";
      (*streams_)[std::ranges::min(open_)].wait_for_next(open_.size() > 1 ? kChoicePollInterval
                                                                          : patience);
    }
    return events;
  }

 private:
  /// Adds the events of one choice that has news, which then goes last. False if none has any.
  bool take_next(std::string& events) try {
    const auto ready = std::ranges::find_if(
        open_, [&](std::size_t choice) { return (*streams_)[choice].wait_for_next({}); });
    if (ready == open_.end()) return false;
    const std::size_t choice = *ready;
    std::rotate(open_.begin(), ready + 1, open_.end());
    if (const std::optional<Piece> piece = (*streams_)[choice].next()) {
      events += writer_.events_for(*piece, choice);
    } else {
      open_.pop_back();
      events += writer_.closing_events(finished_result(*streams_, choice, metrics_), choice);
    }
    return true;
  } catch (const ApiError& error) {
    open_.clear();
    if (error.status() == 500) log_.note_fault();
    events += writer_.error_event(error);
    return true;
  }

  std::shared_ptr<Streams> streams_;
  Writer writer_;
  Metrics& metrics_;
  RequestLog& log_;
  std::vector<std::size_t> open_;  ///< The choices that have not ended.
};

}  // namespace

ApiError cancellation() {
  return {503, "cancelled",
          "the request was cancelled: the server is stopping, or the client closed its side of the "
          "connection"};
}

std::shared_ptr<Streams> submit_choices(Engine& engine, const ApiRequest& request,
                                        const OnAbandon& on_abandon, RequestLog& log) {
  auto streams = std::make_shared<Streams>();
  std::size_t prompt_tokens = 0;
  for (std::size_t choice = 0; choice < request.format.choices(); ++choice) {
    GenerationRequest generation = request.generation_for(choice);
    prompt_tokens += generation.prompt.size();
    streams->push_back(engine.submit(std::move(generation)));
  }
  log.generates(streams, prompt_tokens);
  on_abandon([streams] { cancel_all(*streams); });
  return streams;
}

template <typename Writer>
HttpResponse whole_response(const Streams& streams, Writer writer, Metrics& metrics) {
  std::vector<GenerationResult> results;
  results.reserve(streams.size());
  for (std::size_t choice = 0; choice < streams.size(); ++choice) {
    results.push_back(finished_result(streams, choice, metrics));
  }
  return {.body = writer.whole(results)};
}

template <typename Writer>
HttpResponse streamed_response(std::shared_ptr<Streams> streams, Writer writer, Metrics& metrics,
                               RequestLog& log) {
  return {.body = writer.opening_events(),
          .headers = {{"Content-Type", "text/event-stream; charset=utf-8"},
                      {"Cache-Control", "no-cache"},
                      {"X-Accel-Buffering", "no"}},  // Tells nginx to pass each event on.
          .more = EventSource(std::move(streams), std::move(writer), metrics, log)};
}

template HttpResponse whole_response(const Streams&, ReplyWriter, Metrics&);
template HttpResponse streamed_response(std::shared_ptr<Streams>, ReplyWriter, Metrics&,
                                        RequestLog&);
template HttpResponse whole_response(const Streams&, ResponsesWriter, Metrics&);
template HttpResponse streamed_response(std::shared_ptr<Streams>, ResponsesWriter, Metrics&,
                                        RequestLog&);

}  // namespace calrt::tools
