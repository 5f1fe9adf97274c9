#include "serve/service.h"

#include <ctime>
#include <random>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "json/json.h"
#include "request/chat_request.h"
#include "serve/generation_response.h"
#include "serve/http/http_limits.h"
#include "serve/openai/responses_request.h"
#include "serve/tokenizing.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::string_view kModelPrefix = "/v1/models/";

enum class Route : std::uint8_t {
  Chat,
  Responses,
  Completions,
  Tokenize,
  Detokenize,
  Models,
  Model,
  Health,
  Metrics
};

Route route_of(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  if (path == "/v1/chat/completions") return Route::Chat;
  if (path == "/v1/responses") return Route::Responses;
  if (path == "/v1/completions") return Route::Completions;
  if (path == "/tokenize") return Route::Tokenize;
  if (path == "/detokenize") return Route::Detokenize;
  if (path == "/v1/models") return Route::Models;
  if (path.starts_with(kModelPrefix)) return Route::Model;
  if (path == "/health") return Route::Health;
  if (path == "/metrics") return Route::Metrics;
  throw ApiError(
      404, "unknown_url",
      fmt::format("nothing is at {}; the routes are /v1/chat/completions, /v1/responses, "
                  "/v1/completions, /v1/models, /tokenize, /detokenize, /health and /metrics",
                  quote(path)));
}

std::string unique_reply_id() {
  thread_local std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace

Service::Service(Engine& engine, const ModelText& model, std::string model_name,
                 AccessPolicy access, bool separates_reasoning)
    : engine_(engine),
      model_(model),
      model_name_(std::move(model_name)),
      access_(std::move(access)),
      separates_reasoning_(separates_reasoning),
      started_(std::time(nullptr)) {}

std::optional<HttpResponse> Service::screen(const HttpRequest& request) try {
  access_.refuse_web_pages(request);
  const Route route = route_of(request.path);
  if (route != Route::Health && !access_.has_key(request)) {
    HttpResponse response = refuse(401, "invalid_api_key",
                                   "the API key is missing or wrong; send it in the header "
                                   "\"Authorization: Bearer KEY\"");
    response.headers["WWW-Authenticate"] = "Bearer";
    return response;
  }
  const bool generates =
      route == Route::Chat || route == Route::Responses || route == Route::Completions;
  const bool takes_body = generates || route == Route::Tokenize || route == Route::Detokenize;
  if (takes_body ? request.method != "POST" : request.method != "GET" && request.method != "HEAD") {
    const std::string allowed = takes_body ? "POST" : "GET, HEAD";
    HttpResponse response = refuse(
        405, "method_not_allowed",
        fmt::format("{} takes {}, not {}", quote(request.path), allowed, quote(request.method)));
    response.headers["Allow"] = allowed;
    return response;
  }
  if (generates && is_draining_) {
    return refuse(503, "shutting_down", "the server is stopping; try another, or again later");
  }
  return std::nullopt;
} catch (const ApiError& error) {
  return failure(error);
}

HttpResponse Service::respond(const HttpRequest& request, std::string_view body,
                              const OnAbandon& on_abandon) try {
  HttpResponse response = route(request, body, on_abandon);
  metrics_.count_response(response.status);
  log_info("{} {}: {}", request.method, quote(request.path), response.status);
  return response;
} catch (const ApiError& error) {
  return failure(error);
} catch (const Error& error) {
  return failure(ApiError(error));
} catch (const std::exception& error) {
  return failure(ApiError(Error(ErrorCode::Internal, error.what())));
}

HttpResponse Service::refuse(unsigned status, std::string code, const std::string& message) {
  return failure(ApiError(status, std::move(code), message));
}

HttpResponse Service::route(const HttpRequest& request, std::string_view body,
                            const OnAbandon& on_abandon) {
  switch (route_of(request.path)) {
    case Route::Chat:
      return generate(Endpoint::Chat, body, on_abandon);
    case Route::Responses:
      return generate_response(body, on_abandon);
    case Route::Completions:
      return generate(Endpoint::Completions, body, on_abandon);
    case Route::Tokenize: {
      const auto turn = turn_to_parse(body, on_abandon);
      return {.body = tokenize_reply(body, model_, *engine_.plan().vocabulary_size,
                                     engine_.context_length())};
    }
    case Route::Detokenize: {
      const auto turn = turn_to_parse(body, on_abandon);
      return {.body = detokenize_reply(body, model_, *engine_.plan().vocabulary_size)};
    }
    case Route::Models:
      return {.body = dump_json({{"object", "list"}, {"data", Json::array({model_json()})}})};
    case Route::Model:
      if (request.path.substr(kModelPrefix.size()) == model_name_)
        return {.body = dump_json(model_json())};
      throw ApiError(404, "model_not_found", "the only model is " + quote(model_name_), "model");
    case Route::Health:
      return health(access_.has_key(request));
    case Route::Metrics:
      break;
  }
  return {.body = metrics_.render(engine_.status()),
          .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
}

HttpResponse Service::generate(Endpoint endpoint, std::string_view body,
                               const OnAbandon& on_abandon) {
  ApiRequest request = parse(endpoint, body, on_abandon);
  compile_constraint(request.generation, "response_format");
  const std::string unique = unique_reply_id();
  request.generation.reply.call_id_prefix += unique;
  const auto streams = submit_choices(engine_, request, on_abandon);
  ReplyWriter writer(request.format, {unique, model_name_, std::time(nullptr)}, model_.tokenizer);
  return request.format.stream ? streamed_response(streams, std::move(writer), metrics_)
                               : whole_response(*streams, std::move(writer), metrics_);
}

HttpResponse Service::generate_response(std::string_view body, const OnAbandon& on_abandon) {
  ResponsesRequest request = [&] {
    const auto turn = turn_to_parse(body, on_abandon);
    return parse_responses_request(body, model_, *engine_.plan().vocabulary_size,
                                   engine_.context_length());
  }();
  compile_constraint(request.generation, "text");
  const std::string unique = unique_reply_id();
  request.generation.reply.call_id_prefix += unique;
  const auto streams = submit_choices(engine_, {std::move(request.generation)}, on_abandon);
  ResponsesWriter writer(std::move(request.settings), {unique, model_name_, std::time(nullptr)});
  return request.stream ? streamed_response(streams, std::move(writer), metrics_)
                        : whole_response(*streams, std::move(writer), metrics_);
}

std::unique_lock<std::mutex> Service::turn_to_parse(std::string_view body,
                                                    const OnAbandon& on_abandon) {
  std::unique_lock<std::mutex> turn;
  if (body.size() > kSmallBodyBytes) {
    const auto is_abandoned = std::make_shared<std::atomic<bool>>();
    on_abandon([is_abandoned] { *is_abandoned = true; });
    turn = std::unique_lock(large_bodies_.turn_of(body.size()));
    if (*is_abandoned) throw cancellation();
  }
  return turn;
}

ApiRequest Service::parse(Endpoint endpoint, std::string_view body, const OnAbandon& on_abandon) {
  const auto turn = turn_to_parse(body, on_abandon);
  return parse_request(endpoint, body, model_, *engine_.plan().vocabulary_size,
                       engine_.context_length(), separates_reasoning_);
}

HttpResponse Service::health(bool with_devices) const {
  const EngineStatus engine = engine_.status();
  const bool is_draining = is_draining_;
  const bool is_whole = std::ranges::all_of(engine.devices, &DeviceStatus::ready);
  Json report{{"status", is_draining     ? "draining"
                         : !engine.ready ? "down"
                         : is_whole      ? "ok"
                                         : "degraded"}};
  if (with_devices) {
    for (const DeviceStatus& device : engine.devices) {
      Json entry{{"name", device.name}, {"hardware", device.hardware}, {"ready", device.ready}};
      if (!device.ready) entry["reason"] = device.reason;
      if (device.rests > 0) entry["rests"] = device.rests;
      report["devices"].push_back(std::move(entry));
    }
  }
  return {engine.ready && !is_draining ? 200U : 503U, dump_json(report)};
}

Json Service::model_json() const {
  return {{"id", model_name_},
          {"object", "model"},
          {"created", started_},
          {"owned_by", "calrt"},
          {"max_model_len", engine_.context_length()}};
}

HttpResponse Service::failure(const ApiError& error) {
  metrics_.count_response(error.status());
  log_message(error.status() == 500 ? LogLevel::Warning : LogLevel::Info,
              fmt::format("answered {}: {}", error.status(), error.what()));
  HttpResponse response{error.status(), error.to_json()};
  if (error.status() == 429 || error.status() == 503) response.headers["Retry-After"] = "1";
  if (is_draining_) response.headers["Connection"] = "close";
  return response;
}

}  // namespace calrt::tools
