#include "serve/page/page.h"

#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "serve/http/unique_id.h"

namespace calrt::tools {
namespace {

constexpr std::string_view kPageHtml =
#include <page_html.inc>
    ;
constexpr std::string_view kNonceMark = "{{nonce}}";

}  // namespace

HttpResponse page_response() {
  const std::string nonce = unique_id() + unique_id();
  std::string html(kPageHtml);
  for (std::size_t at = 0; (at = html.find(kNonceMark, at)) != html.npos;) {
    html.replace(at, kNonceMark.size(), nonce);
  }
  const std::string policy = fmt::format(
      "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; "
      "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'; trusted-types 'none'",
      nonce);
  return {.body = std::move(html),
          .headers = {{"Content-Type", "text/html; charset=utf-8"},
                      {"Content-Security-Policy", policy},
                      {"Cache-Control", "no-store"},
                      {"Cross-Origin-Resource-Policy", "same-origin"},
                      {"Referrer-Policy", "same-origin"},
                      {"X-Content-Type-Options", "nosniff"},
                      {"X-Frame-Options", "DENY"}}};
}

Json page_picture(const EngineStatus& engine, const ModelText& text, std::uint32_t context_length) {
  Json devices = Json::array();
  for (const DeviceStatus& device : engine.devices) {
    Json rows = Json::array();
    for (const KvRowStatus& row : device.rows) {
      rows.push_back({{"running", row.running}, {"tokens", row.tokens}});
    }
    devices.push_back({{"name", device.name},
                       {"hardware", device.hardware},
                       {"ready", device.ready},
                       {"reason", device.reason},
                       {"generated", device.generated_tokens},
                       {"rows", std::move(rows)}});
  }
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  return {{"takes", !text.tokenizer        ? "ids"
                    : text.is_chat_model() ? "chat"
                                           : "text"},
          {"context", context_length},
          {"queued", engine.queued},
          {"seconds", now.count()},
          {"devices", std::move(devices)}};
}

}  // namespace calrt::tools
