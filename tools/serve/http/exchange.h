#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "serve/http/connection_watch.h"
#include "serve/http/handler.h"
#include "serve/http/http_limits.h"

namespace calrt::tools {

/// What a server's exchanges share.
struct ExchangeContext {
  HttpHandler& handler;
  const HttpLimits limits;
  ConnectionWatch watch{limits.idle_timeout};
  std::atomic<std::size_t> buffered_bytes = 0;  ///< Of request bodies.
  std::atomic<std::size_t> admitted = 0;        ///< Exchanges that the handler did not refuse.
};

/// One request and its response, from the end of the headers on, whatever library carries them.
class Exchange {
 public:
  Exchange(ExchangeContext& context, ConnectionWatch::Id connection, HttpRequest request);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  /// Whether to send a refusal without reading the body.
  bool answers_early() const { return answers_early_; }

  void receive(std::string_view part_of_body);

  /// Waits for the handler. The response's body is for read() to hand out.
  const HttpResponse& respond();

  /// Waits for more of the body, and returns how much of `buffer` it filled: 0 at the end.
  std::size_t read(std::span<char> buffer);

 private:
  void refuse_oversize();
  void drop_body();

  ExchangeContext& context_;
  const ConnectionWatch::Id connection_;
  const HttpRequest request_;
  std::string body_;
  std::optional<HttpResponse> response_;
  std::size_t sent_ = 0;  ///< Of response_->body.
  bool is_admitted_ = false;
  bool answers_early_ = false;
};

}  // namespace calrt::tools
