#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace calrt::tools {

/// A request without its body.
struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string, std::less<>> headers;  ///< By name in lower case.

  std::optional<std::string_view> header(std::string_view name) const {
    const auto found = headers.find(name);
    if (found == headers.end()) return std::nullopt;
    return found->second;
  }
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::map<std::string, std::string> headers = {{"Content-Type", "application/json"}};
  /// If set, the body goes on: each call waits for its next part, which is empty at the end.
  std::function<std::string()> more;
};

/// Takes the function that stops a request's work. Another thread calls that function, or this one
/// does at once, if the client leaves or the server stops before the response has ended.
using OnAbandon = std::function<void(std::function<void()> cancel)>;

/// What an HttpServer serves. Each connection calls it from a thread of its own.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  /// May answer a request before its body is read.
  virtual std::optional<HttpResponse> screen(const HttpRequest& request) = 0;

  /// Takes as long as it needs.
  virtual HttpResponse respond(const HttpRequest& request, std::string_view body,
                               const OnAbandon& on_abandon) = 0;

  /// Words one of the server's own refusals.
  virtual HttpResponse refuse(const HttpRequest& request, unsigned status, std::string code,
                              const std::string& message) = 0;
};

}  // namespace calrt::tools
