#include "serve/http/exchange.h"

#include <utility>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt::tools {

Exchange::Exchange(ExchangeContext& context, ConnectionWatch::Id connection, HttpRequest request)
    : context_(context), connection_(connection), request_(std::move(request)) {
  context_.watch.wait_for_client(connection_);
  const auto length = parse_unsigned(request_.header("content-length").value_or("")).value_or(0);
  response_ = context_.handler.screen(request_);
  if (!response_ && length > context_.limits.max_body_bytes) refuse_oversize();
  // A client that is cut off while it sends sees a reset and no reason, so a refused body is read
  // and dropped, unless it is vast or the client has asked first.
  answers_early_ = response_ && (request_.header("expect") || length > kMaxBodyBytes);
  is_admitted_ = !response_;
  if (is_admitted_) ++context_.admitted;
}

Exchange::~Exchange() {
  drop_body();
  context_.watch.on_abandon(connection_, nullptr);
  context_.watch.wait_for_client(connection_);
  if (is_admitted_) --context_.admitted;
}

void Exchange::receive(std::string_view part_of_body) {
  if (response_) return;
  body_ += part_of_body;
  const std::size_t buffered = context_.buffered_bytes += part_of_body.size();
  if (body_.size() > context_.limits.max_body_bytes) {
    refuse_oversize();
  } else if (buffered > kMaxBufferedBodyBytes && body_.size() > kSmallBodyBytes) {
    response_ =
        context_.handler.refuse(request_, 429, "server_busy",
                                "too many large requests are arriving at once; try again later");
  }
  if (response_) drop_body();
}

const HttpResponse& Exchange::respond() {
  if (!response_) {
    context_.watch.wait_for_server(connection_);
    const auto on_abandon = [this](std::function<void()> cancel) {
      context_.watch.on_abandon(connection_, std::move(cancel));
    };
    response_ = context_.handler.respond(request_, body_, on_abandon);
    drop_body();
  }
  context_.watch.wait_for_client(connection_);
  return *response_;
}

std::size_t Exchange::read(std::span<char> buffer) {
  if (sent_ == response_->body.size() && response_->more) {
    context_.watch.wait_for_server(connection_);
    response_->body = response_->more();
    sent_ = 0;
  }
  context_.watch.wait_for_client(connection_);
  const std::size_t count = response_->body.copy(buffer.data(), buffer.size(), sent_);
  sent_ += count;
  return count;
}

void Exchange::refuse_oversize() {
  response_ = context_.handler.refuse(
      request_, 413, "request_too_large",
      fmt::format("the body is over the limit of {}; shorten it, or raise --max-body-bytes",
                  format_bytes(context_.limits.max_body_bytes)));
}

void Exchange::drop_body() {
  context_.buffered_bytes -= body_.size();
  std::string().swap(body_);
}

}  // namespace calrt::tools
