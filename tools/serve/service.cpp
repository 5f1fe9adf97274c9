#include "serve/service.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "serve/page/page.h"
#include "serve/routes.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

std::string methods_of(const Route& route) { return route.takes_body() ? "POST" : "GET, HEAD"; }

/// Down, so that 1 means done.
double in_thousandths(double share) { return std::floor(share * 1000) / 1000; }

}  // namespace

void Service::begin_serving(Engine& engine, const ModelText& model) {
  model_.emplace(engine, model, options_.model_name, options_.separates_reasoning, metrics_);
  is_deployed_ = true;
}

std::optional<HttpResponse> Service::screen(const HttpRequest& request) try {
  options_.access.refuse_web_pages(request);
  if (std::optional<HttpResponse> answer = options_.access.answer_preflight(request)) {
    RequestLog log(request, options_.logs_requests);
    return finish(request, std::move(*answer), log);
  }
  require_admission(request);
  return std::nullopt;
} catch (const ApiError& error) {
  RequestLog log(request, options_.logs_requests);
  return failure(request, error, log);
}

void Service::require_admission(const HttpRequest& request) const {
  const Route& route = route_of(request.path);
  if (route.needs_key() && !options_.access.has_key(request)) {
    throw ApiError(401, "invalid_api_key",
                   "the API key is missing or wrong; send it in the header "
                   "\"Authorization: Bearer KEY\"");
  }
  if (route.takes_body() ? request.method != "POST"
                         : request.method != "GET" && request.method != "HEAD") {
    throw ApiError(405, "method_not_allowed",
                   fmt::format("{} takes {}, not {}", quote(request.path), methods_of(route),
                               quote(request.method)));
  }
  if (route.needs_model() && !is_deployed_) {
    throw ApiError(503, "deploying",
                   fmt::format("the model is still being deployed ({:.0f}% so far); try again "
                               "once /health answers 200",
                               std::floor(options_.progress->at_start() * 100)));
  }
  if (route.generates() && is_draining_) {
    throw ApiError(503, "shutting_down", "the server is stopping; try another, or again later");
  }
}

HttpResponse Service::respond(const HttpRequest& request, std::string_view body,
                              const OnAbandon& on_abandon) {
  const auto log = std::make_shared<RequestLog>(request, options_.logs_requests);
  try {
    HttpResponse response = finish(request, route(request, body, on_abandon, *log), *log);
    // A stream's line is written when it is over.
    if (response.more) response.more = [more = std::move(response.more), log] { return more(); };
    return response;
  } catch (const ApiError& error) {
    return failure(request, error, *log);
  } catch (const Error& error) {
    return failure(request, ApiError(error), *log);
  } catch (const std::exception& error) {
    return failure(request, ApiError(Error(ErrorCode::Internal, error.what())), *log);
  }
}

HttpResponse Service::refuse(const HttpRequest& request, unsigned status, std::string code,
                             const std::string& message) {
  RequestLog log(request, options_.logs_requests);
  return failure(request, ApiError(status, std::move(code), message), log);
}

HttpResponse Service::route(const HttpRequest& request, std::string_view body,
                            const OnAbandon& on_abandon, RequestLog& log) {
  switch (route_of(request.path).id) {
    case Route::Id::Chat:
      return model_->generate(Endpoint::Chat, body, on_abandon, log);
    case Route::Id::Responses:
      return model_->generate_response(body, on_abandon, log);
    case Route::Id::Completions:
      return model_->generate(Endpoint::Completions, body, on_abandon, log);
    case Route::Id::Tokenize:
      return model_->tokenize(body, on_abandon);
    case Route::Id::Detokenize:
      return model_->detokenize(body, on_abandon);
    case Route::Id::Models:
      return model_->list_models();
    case Route::Id::Model:
      return model_->show_model(std::string_view(request.path).substr(kModelPrefix.size()));
    case Route::Id::Health:
      return health(options_.access.has_key(request));
    case Route::Id::Page:
      return page_response();
    case Route::Id::PageState:
      return page_state();
    case Route::Id::Metrics:
      break;
  }
  return {.body = metrics_.render(model_->engine().status()),
          .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
}

std::optional<EngineStatus> Service::engine_status() const {
  if (!is_deployed_) return std::nullopt;
  return model_->engine().status();
}

Json Service::condition(const std::optional<EngineStatus>& engine) const {
  if (!engine) {
    return {{"status", "deploying"}, {"progress", in_thousandths(options_.progress->at_start())}};
  }
  const bool is_whole = std::ranges::all_of(engine->devices, &DeviceStatus::ready);
  Json report{{"status", is_draining_     ? "draining"
                         : !engine->ready ? "down"
                         : is_whole       ? "ok"
                                          : "degraded"}};
  if (const auto share = options_.progress->in_recovery(); share && !engine->ready) {
    report["progress"] = in_thousandths(*share);
  }
  return report;
}

HttpResponse Service::health(bool with_devices) const {
  const std::optional<EngineStatus> engine = engine_status();
  Json report = condition(engine);
  if (engine && with_devices) {
    for (const DeviceStatus& device : engine->devices) {
      Json entry{{"name", device.name}, {"hardware", device.hardware}, {"ready", device.ready}};
      if (!device.ready) entry["reason"] = device.reason;
      if (device.rests > 0) entry["rests"] = device.rests;
      report["devices"].push_back(std::move(entry));
    }
  }
  const bool serves = report["status"] == "ok" || report["status"] == "degraded";
  return {serves ? 200U : 503U, dump_json(report)};
}

HttpResponse Service::page_state() const {
  const std::optional<EngineStatus> engine = engine_status();
  Json state = condition(engine);
  state["model"] = options_.model_name;
  if (engine)
    state.update(page_picture(*engine, model_->text(), model_->engine().context_length()));
  return {.body = dump_json(state)};
}

HttpResponse Service::finish(const HttpRequest& request, HttpResponse response, RequestLog& log,
                             std::string error_code) {
  options_.access.share_with_origin(request, response);
  metrics_.count_response(response.status);
  log.answers(response.status, std::move(error_code));
  return response;
}

HttpResponse Service::failure(const HttpRequest& request, const ApiError& error, RequestLog& log) {
  HttpResponse response{error.status(), error.to_json()};
  if (error.status() == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (error.status() == 405) response.headers["Allow"] = methods_of(route_of(request.path));
  if (error.status() == 429 || error.status() == 503) {
    response.headers["Retry-After"] = error.code() == "deploying" ? "5" : "1";
  }
  if (is_draining_) response.headers["Connection"] = "close";
  return finish(request, std::move(response), log, error.code());
}

}  // namespace calrt::tools
