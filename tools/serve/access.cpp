#include "serve/access.h"

#include <algorithm>

#include "files/input_file.h"
#include "serve/openai/api_error.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

bool equals_secret(std::string_view given, std::string_view secret) {
  // Volatile, so that the compiler cannot stop at the first difference.
  volatile std::size_t difference = given.size() ^ secret.size();
  for (std::size_t index = 0; index < given.size(); ++index) {
    difference =
        difference | static_cast<unsigned char>(given[index] ^ secret[index % secret.size()]);
  }
  return difference == 0;
}

/// The host of "name:80" or "https://name", in lower case.
std::string host_in(std::string_view text) {
  if (const std::size_t scheme = text.find("://"); scheme != text.npos) {
    text.remove_prefix(scheme + 3);
  }
  return to_lower(
      text.substr(0, text.starts_with('[') ? text.find(']') + 1 : text.find_first_of(":/")));
}

/// Whether "https://name" ends after its host, or after a port as a browser writes one.
bool has_sound_port(std::string_view origin) {
  const std::string_view port = origin.substr(origin.find("://") + 3 + host_in(origin).size());
  return port.empty() || (port.starts_with(':') && !port.starts_with(":0") &&
                          parse_unsigned(port.substr(1)).value_or(UINT64_MAX) <= UINT16_MAX);
}

/// Whether a browser finds the host with no name server's help.
bool needs_no_lookup(std::string_view host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == host.npos ||
         host == "localhost" || host.ends_with(".localhost");
}

/// Whether a stranger's DNS could answer for the name: it is no address, and not local.
bool is_public_name(std::string_view host) {
  return !needs_no_lookup(host) && host.find('.') != host.npos;
}

/// Whether the page came from where the request goes. With a name that is looked up, it might have
/// come from a stranger who has since pointed that name here.
bool is_own_page(std::string_view origin, std::string_view host) {
  return origin == fmt::format("http://{}", host) && needs_no_lookup(host_in(host));
}

bool came_through_proxy(const HttpRequest& request) {
  return request.header("x-forwarded-for") || request.header("x-real-ip") ||
         request.header("forwarded") || request.header("via");
}

}  // namespace

std::string checked_api_key(std::string_view text) {
  std::string key(trim(text));
  const auto is_visible = [](char byte) { return byte > ' ' && byte <= '~'; };
  if (key.empty() || !std::ranges::all_of(key, is_visible)) {
    fail(ErrorCode::BadInput, "expected one API key, a line of ASCII without spaces");
  }
  return key;
}

std::string read_api_key(const std::filesystem::path& file) {
  const std::string text = read_text_file(file, kMaxApiKeyFileBytes);
  try {
    return checked_api_key(text);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", printable(file.native()), error.what());
  }
}

std::string read_origin(std::string_view text) {
  std::string origin = to_lower(trim(text));
  if (origin.ends_with('/')) origin.pop_back();
  const std::size_t scheme = origin.find("://");
  if (scheme == 0 || scheme == origin.npos || host_in(origin).empty() || !has_sound_port(origin) ||
      origin.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:[]", scheme + 3) !=
          origin.npos) {
    fail(ErrorCode::Usage,
         "expected one origin, such as https://chat.example or http://localhost:3000, in ASCII and "
         "with no path or wildcard, not {}",
         quote(text));
  }
  // A browser leaves out the usual port.
  if ((origin.starts_with("http:") && origin.ends_with(":80")) ||
      (origin.starts_with("https:") && origin.ends_with(":443"))) {
    origin.erase(origin.rfind(':'));
  }
  return origin;
}

bool AccessPolicy::has_key(const HttpRequest& request) const {
  if (api_key.empty()) return true;
  constexpr std::string_view scheme = "bearer ";
  const std::string_view given = request.header("authorization").value_or("");
  return to_lower(given.substr(0, scheme.size())) == scheme &&
         equals_secret(trim(given.substr(scheme.size())), api_key);
}

void AccessPolicy::refuse_web_pages(const HttpRequest& request) const {
  if (!api_key.empty()) return;
  const std::string_view host = request.header("host").value_or("");
  const auto require_allowed = [&](std::string_view header, std::string_view value) {
    if (std::ranges::count(allowed_hosts, host_in(value), host_in) > 0) return;
    const bool is_own_name = value == host || value == fmt::format("http://{}", host);
    throw ApiError(
        403, "forbidden",
        fmt::format("the {} {} is refused, to keep web pages from a server that has no "
                    "API key; name {}, or use --api-key-file",
                    header, quote(value),
                    is_own_name ? "it with --allow-host" : "the page with --allow-origin"));
  };
  // A browser puts Origin on every POST, even to the page's own site, and no script can remove it.
  // This alone keeps a page from generating.
  const auto origin = request.header("origin");
  if (origin && !is_own_page(*origin, host) && !is_from_allowed_origin(request)) {
    require_allowed("Origin", *origin);
  }
  // After DNS rebinding a page's GET has no Origin, but its Host is the page's.
  if (is_loopback && is_public_name(host_in(host)) && !came_through_proxy(request)) {
    require_allowed("Host", host);
  }
}

bool AccessPolicy::is_from_allowed_origin(const HttpRequest& request) const {
  const auto origin = request.header("origin");
  return origin && std::ranges::count(allowed_origins, *origin) > 0;
}

std::optional<HttpResponse> AccessPolicy::answer_preflight(const HttpRequest& request) const {
  if (request.method != "OPTIONS" || !request.header("access-control-request-method") ||
      !is_from_allowed_origin(request)) {
    return std::nullopt;
  }
  HttpResponse response{.status = 204,
                        .headers = {{"Access-Control-Allow-Methods", "GET, HEAD, POST"},
                                    {"Access-Control-Max-Age", "600"}}};
  // Each client library has headers of its own, and a wildcard would not cover Authorization.
  if (const auto names = request.header("access-control-request-headers")) {
    response.headers["Access-Control-Allow-Headers"] = *names;
  }
  if (request.header("access-control-request-private-network")) {
    response.headers["Access-Control-Allow-Private-Network"] = "true";
  }
  return response;
}

void AccessPolicy::share_with_origin(const HttpRequest& request, HttpResponse& response) const {
  if (!allowed_origins.empty()) response.headers["Vary"] = "Origin";
  if (!is_from_allowed_origin(request)) return;
  response.headers["Access-Control-Allow-Origin"] = *request.header("origin");
  response.headers["Access-Control-Expose-Headers"] = "Retry-After";
}

}  // namespace calrt::tools
