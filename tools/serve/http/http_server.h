#pragma once

#include <chrono>
#include <memory>

#include "serve/http/bound_socket.h"
#include "serve/http/handler.h"
#include "serve/http/http_limits.h"

struct MHD_Daemon;

namespace calrt::tools {

struct ExchangeContext;

/// HTTP/1.1 by libmicrohttpd, with a thread for each connection.
class HttpServer {
 public:
  /// Listens and serves from now on. `handler` must outlive the server.
  HttpServer(BoundSocket socket, const HttpLimits& limits, HttpHandler& handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Abandons the requests that are left, gives them a moment to say so, and closes everything.
  ~HttpServer();

  /// Waits until every admitted request has been answered. False if the time ran out first.
  bool wait_until_idle(std::chrono::milliseconds timeout) const;

  /// The size of the request bodies that are in memory.
  std::size_t buffered_bytes() const;

 private:
  std::unique_ptr<ExchangeContext> context_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace calrt::tools
