#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "serve/http/handler.h"

namespace calrt::tools {

inline constexpr std::size_t kMaxApiKeyFileBytes = 4096;

/// The key in a file, however an editor saved it. BadInput unless it holds exactly one.
std::string read_api_key(const std::filesystem::path& file);

/// Who may use the server.
struct AccessPolicy {
  std::string api_key;  ///< Empty for none.
  bool is_loopback = true;
  std::vector<std::string> allowed_hosts;

  /// Whether the request has the key, or none is needed. The time taken says nothing of the key.
  bool has_key(const HttpRequest& request) const;

  /// Without a key, any web page that the user opens could reach the server. This throws an
  /// ApiError for a request that comes from one.
  void refuse_web_pages(const HttpRequest& request) const;
};

}  // namespace calrt::tools
