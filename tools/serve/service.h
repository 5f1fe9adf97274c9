#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "calrt/llm/engine.h"
#include "json/json.h"
#include "serve/access.h"
#include "serve/body_turns.h"
#include "serve/http/handler.h"
#include "serve/metrics.h"
#include "serve/openai/api_error.h"
#include "serve/openai/request.h"

namespace calrt::tools {

/// The server's routes, on an Engine and a ModelText that outlive it.
class Service final : public HttpHandler {
 public:
  Service(Engine& engine, const ModelText& model, std::string model_name, AccessPolicy access,
          bool separates_reasoning = false);

  /// From now on /health fails and new generations are refused.
  void begin_drain() { is_draining_ = true; }

  std::optional<HttpResponse> screen(const HttpRequest& request) override;
  HttpResponse respond(const HttpRequest& request, std::string_view body,
                       const OnAbandon& on_abandon) override;
  HttpResponse refuse(unsigned status, std::string code, const std::string& message) override;

 private:
  HttpResponse route(const HttpRequest& request, std::string_view body,
                     const OnAbandon& on_abandon);
  HttpResponse generate(Endpoint endpoint, std::string_view body, const OnAbandon& on_abandon);
  HttpResponse generate_response(std::string_view body, const OnAbandon& on_abandon);
  /// Holds no lock for a small body.
  std::unique_lock<std::mutex> turn_to_parse(std::string_view body, const OnAbandon& on_abandon);
  ApiRequest parse(Endpoint endpoint, std::string_view body, const OnAbandon& on_abandon);
  HttpResponse health(bool with_devices) const;
  Json model_json() const;
  HttpResponse failure(const ApiError& error);

  Engine& engine_;
  const ModelText& model_;
  const std::string model_name_;
  const AccessPolicy access_;
  const bool separates_reasoning_;
  const std::int64_t started_;
  Metrics metrics_;
  std::atomic<bool> is_draining_ = false;
  BodyTurns large_bodies_;
};

}  // namespace calrt::tools
