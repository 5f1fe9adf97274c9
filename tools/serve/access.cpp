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

/// Whether a stranger's DNS could answer for the name: it is no address, and not local.
bool is_public_name(std::string_view host) {
  const bool is_address =
      host.starts_with('[') || host.find_first_not_of("0123456789.") == host.npos;
  return !is_address && host.find('.') != host.npos && !host.ends_with(".localhost");
}

bool came_through_proxy(const HttpRequest& request) {
  return request.header("x-forwarded-for") || request.header("x-real-ip") ||
         request.header("forwarded") || request.header("via");
}

}  // namespace

std::string read_api_key(const std::filesystem::path& file) {
  std::string key(trim(read_text_file(file, kMaxApiKeyFileBytes)));
  const auto is_visible = [](char byte) { return byte > ' ' && byte <= '~'; };
  if (key.empty() || !std::ranges::all_of(key, is_visible)) {
    fail(ErrorCode::BadInput, "{}: expected one API key, a line of ASCII without spaces",
         printable(file.native()));
  }
  return key;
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
  const auto require_allowed = [&](std::string_view header, std::string_view value) {
    if (std::ranges::count(allowed_hosts, host_in(value), host_in) > 0) return;
    throw ApiError(403, "forbidden",
                   fmt::format("the {} {} is refused, to keep web pages from a server that has no "
                               "API key; name it with --allow-host, or use --api-key-file",
                               header, quote(value)));
  };
  // A browser puts Origin on every POST, even to the page's own site, and no script can remove it.
  // This alone keeps a page from generating.
  if (const auto origin = request.header("origin")) require_allowed("Origin", *origin);
  // After DNS rebinding a page's GET has no Origin, but its Host is the page's.
  const std::string_view host = request.header("host").value_or("");
  if (is_loopback && is_public_name(host_in(host)) && !came_through_proxy(request)) {
    require_allowed("Host", host);
  }
}

}  // namespace calrt::tools
