#include "bindings/python/requests.h"

#include <nanobind/stl/vector.h>

#include <chrono>
#include <span>
#include <utility>

#include "bindings/python/interpreter.h"
#include "request/finish_reason.h"
#include "support/seconds.h"

namespace calrt::python {

class Request::Listeners {
 public:
  void add(bool whole, Doorbell bell, std::uint64_t waiter) {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back({whole, std::move(bell), waiter});
  }

  void ring(bool has_ended) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(waiting_, [&](const Listener& each) {
      if (each.whole && !has_ended) return false;
      each.bell.ring(each.waiter);
      return true;
    });
  }

 private:
  struct Listener {
    bool whole = false;
    Doorbell bell;
    std::uint64_t waiter = 0;
  };

  std::mutex mutex_;
  std::vector<Listener> waiting_;
};

namespace {

nb::tuple logprob_fields(const TokenLogprob& entry, const std::optional<Tokenizer>& tokenizer) {
  const std::string bytes = tokenizer ? tokenizer->bytes_of(entry.token) : "";
  return nb::make_tuple(entry.token, to_str(bytes), nb::bytes(bytes.data(), bytes.size()),
                        entry.logprob);
}

/// What a piece and a result have alike. `Said` is a Piece or a ChatMessage.
template <typename Said>
nb::dict text_fields(const Said& said, const std::string& text, std::span<const Token> tokens,
                     std::span<const TokenLogprobs> logprobs,
                     const std::optional<Tokenizer>& tokenizer) {
  nb::list calls;
  for (const ToolCall& call : said.tool_calls) {
    calls.append(nb::make_tuple(to_str(call.id), to_str(call.name), to_str(call.arguments)));
  }
  nb::list scores;
  for (const TokenLogprobs& token : logprobs) {
    nb::list top;
    for (const TokenLogprob& entry : token.top) top.append(logprob_fields(entry, tokenizer));
    scores.append(nb::make_tuple(logprob_fields(token.chosen, tokenizer), top));
  }
  nb::dict fields;
  fields["content"] = to_str(said.content);
  fields["reasoning"] = to_str(said.reasoning_content);
  fields["tool_calls"] = calls;
  fields["text"] = to_str(text);
  fields["tokens"] = std::vector(tokens.begin(), tokens.end());
  fields["logprobs"] = scores;
  return fields;
}

template <typename Item>
std::span<const Item> span_of(const std::optional<Item>& item) {
  return item ? std::span(&*item, 1) : std::span<const Item>();
}

}  // namespace

Request::Request(Model& model, GenerationRequest request)
    : prompt_(request.prompt),
      dropped_messages_(request.dropped_messages),
      tokenizer_(model.text().tokenizer),
      listeners_(std::make_shared<Listeners>()),
      stream_(model.engine().submit_with(std::move(request),
                                         {.on_piece = [all = listeners_] { all->ring(false); },
                                          .on_end = [all = listeners_] { all->ring(true); }})) {}

bool Request::is_ready(bool whole) const {
  origin_.require_here("stream");
  return whole ? stream_.wait_for_result({}) : stream_.wait_for_next({});
}

void Request::wait(bool whole) const {
  // Another thread may take the piece before this one has the GIL back.
  while (!is_ready(whole)) {
    without_gil([&] {
      const auto wait_for = whole ? &Stream::wait_for_result : &Stream::wait_for_next;
      while (!Waiting::current()->is_interrupted() &&
             !(stream_.*wait_for)(WaitWatch::kInterval / 2)) {
      }
    });
  }
}

void Request::ring_when_ready(bool whole, Doorbell bell, std::uint64_t waiter) {
  listeners_->add(whole, std::move(bell), waiter);
  if (is_ready(whole)) listeners_->ring(is_ready(true));
}

nb::object Request::next() {
  wait(false);
  const std::optional<Piece> piece = stream_.next();
  if (!piece) return nb::none();
  return text_fields(*piece, piece->text, span_of(piece->token), span_of(piece->logprobs),
                     tokenizer_);
}

nb::dict Request::result() const {
  wait(true);
  const GenerationResult result = stream_.result();
  const GenerationStats& stats = result.stats;
  nb::dict usage;
  usage["prompt_tokens"] = stats.prompt_tokens;
  usage["completion_tokens"] = result.tokens.size();
  usage["cached_tokens"] = stats.cached_tokens;
  usage["reasoning_tokens"] = stats.reasoning_tokens;
  usage["first_token_seconds"] = to_seconds(stats.time_to_first_token);
  usage["decode_seconds"] = to_seconds(stats.decode_time);
  nb::dict fields =
      text_fields(result.message, result.text, result.tokens, result.logprobs, tokenizer_);
  fields["finish_reason"] = to_str(finish_reason_of(result));
  fields["usage"] = usage;
  fields["dropped_messages"] = dropped_messages_;
  return fields;
}

void bind_requests(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Doorbell>(module, "Doorbell")
      .def(nb::init<>())
      .def("fileno", &Doorbell::descriptor)
      .def("answer", &Doorbell::answer);
  nb::class_<Request>(module, "Request")
      .def("is_ready", &Request::is_ready, "whole"_a)
      .def("ring_when_ready", &Request::ring_when_ready, "whole"_a, "bell"_a, "waiter"_a)
      .def("next", &Request::next, nb::sig("def next(self) -> dict | None"))
      .def("result", &Request::result)
      .def("cancel", &Request::cancel)
      .def_prop_ro("prompt", &Request::prompt);
}

}  // namespace calrt::python
