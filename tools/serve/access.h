#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "serve/http/handler.h"

namespace calrt::tools {

inline constexpr std::size_t kMaxApiKeyFileBytes = 4096;

/// The key in a file, however an editor saved it. BadInput unless it holds exactly one.
std::string read_api_key(const std::filesystem::path& file);

/// BadInput unless `text` is one key. The error does not quote it.
std::string checked_api_key(std::string_view text);

/// An origin as a browser sends it, from one as a person types it. Usage if it is none.
std::string read_origin(std::string_view text);

/// Who may use the server.
struct AccessPolicy {
  std::string api_key;  ///< Empty for none.
  bool is_loopback = true;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;  ///< From read_origin().

  /// Whether the request has the key, or none is needed. The time taken says nothing of the key.
  bool has_key(const HttpRequest& request) const;

  /// Without a key, any web page that the user opens could reach the server. This throws an
  /// ApiError for a request that comes from one, unless that is the server's own or is allowed.
  void refuse_web_pages(const HttpRequest& request) const;

  /// The answer, if an allowed origin's browser asks whether it may send a request. It sends no
  /// key.
  std::optional<HttpResponse> answer_preflight(const HttpRequest& request) const;
  /// Lets the page that made `request` read `response`, if its origin is allowed.
  void share_with_origin(const HttpRequest& request, HttpResponse& response) const;
  bool is_from_allowed_origin(const HttpRequest& request) const;
};

}  // namespace calrt::tools
