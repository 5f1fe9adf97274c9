#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "calrt/llm/engine.h"
#include "json/json.h"
#include "serve/access.h"
#include "serve/deploy_progress.h"
#include "serve/http/handler.h"
#include "serve/metrics.h"
#include "serve/model_routes.h"
#include "serve/openai/api_error.h"
#include "serve/request_log.h"

namespace calrt::tools {

struct ServiceOptions {
  std::string model_name;
  AccessPolicy access;
  bool separates_reasoning = false;
  bool logs_requests = false;
  std::shared_ptr<const DeployProgress> progress = std::make_shared<DeployProgress>();
};

/// Decides who is answered, and by which route, from before the model is deployed until the server
/// stops.
class Service final : public HttpHandler {
 public:
  explicit Service(ServiceOptions options) : options_(std::move(options)) {}

  /// Until this one call, the routes that need the model answer 503. Both outlive the last request.
  void begin_serving(Engine& engine, const ModelText& model);
  /// From now on /health fails and new generations are refused.
  void begin_drain() { is_draining_ = true; }

  std::optional<HttpResponse> screen(const HttpRequest& request) override;
  HttpResponse respond(const HttpRequest& request, std::string_view body,
                       const OnAbandon& on_abandon) override;
  HttpResponse refuse(const HttpRequest& request, unsigned status, std::string code,
                      const std::string& message) override;

 private:
  void require_admission(const HttpRequest& request) const;
  HttpResponse route(const HttpRequest& request, std::string_view body, const OnAbandon& on_abandon,
                     RequestLog& log);
  /// `engine` is empty while the model is first deployed. No secret is in the result.
  Json condition(const std::optional<EngineStatus>& engine) const;
  std::optional<EngineStatus> engine_status() const;
  HttpResponse health(bool with_devices) const;
  HttpResponse page_state() const;

  /// Every response leaves through one of these two.
  HttpResponse finish(const HttpRequest& request, HttpResponse response, RequestLog& log,
                      std::string error_code = {});
  HttpResponse failure(const HttpRequest& request, const ApiError& error, RequestLog& log);

  const ServiceOptions options_;
  Metrics metrics_;
  std::optional<ModelRoutes> model_;  ///< Other threads read it once `is_deployed_`.
  std::atomic<bool> is_deployed_ = false;
  std::atomic<bool> is_draining_ = false;
};

}  // namespace calrt::tools
