#include "serve/model_routes.h"

#include <atomic>
#include <ctime>
#include <memory>
#include <utility>

#include <nlohmann/json.hpp>

#include "request/chat_request.h"
#include "serve/generation_response.h"
#include "serve/http/http_limits.h"
#include "serve/http/unique_id.h"
#include "serve/openai/api_error.h"
#include "serve/openai/responses_request.h"
#include "serve/tokenizing.h"
#include "text/text.h"

namespace calrt::tools {

ModelRoutes::ModelRoutes(Engine& engine, const ModelText& model, std::string model_name,
                         bool separates_reasoning, Metrics& metrics)
    : engine_(engine),
      model_(model),
      model_name_(std::move(model_name)),
      separates_reasoning_(separates_reasoning),
      started_(std::time(nullptr)),
      metrics_(metrics) {}

template <typename MakeWriter>
HttpResponse ModelRoutes::answer(ApiRequest& request, const OnAbandon& on_abandon, RequestLog& log,
                                 MakeWriter make_writer) {
  const std::string unique = unique_id();
  request.generation.reply.call_id_prefix += unique;
  const auto streams = submit_choices(engine_, request, on_abandon, log);
  auto writer = make_writer(ReplyIdentity{unique, model_name_, std::time(nullptr)});
  return request.format.stream ? streamed_response(streams, std::move(writer), metrics_, log)
                               : whole_response(*streams, std::move(writer), metrics_);
}

HttpResponse ModelRoutes::generate(Endpoint endpoint, std::string_view body,
                                   const OnAbandon& on_abandon, RequestLog& log) {
  ApiRequest request = [&] {
    const auto turn = turn_to_parse(body, on_abandon);
    return parse_request(endpoint, body, model_, vocabulary(), engine_.context_length(),
                         separates_reasoning_);
  }();
  compile_constraint(request.generation, "response_format");
  return answer(request, on_abandon, log, [&](ReplyIdentity identity) {
    return ReplyWriter(request.format, std::move(identity), model_.tokenizer);
  });
}

HttpResponse ModelRoutes::generate_response(std::string_view body, const OnAbandon& on_abandon,
                                            RequestLog& log) {
  ResponsesRequest parsed = [&] {
    const auto turn = turn_to_parse(body, on_abandon);
    return parse_responses_request(body, model_, vocabulary(), engine_.context_length());
  }();
  compile_constraint(parsed.generation, "text");
  ApiRequest request{std::move(parsed.generation), {.stream = parsed.stream}};
  return answer(request, on_abandon, log, [&](ReplyIdentity identity) {
    return ResponsesWriter(std::move(parsed.settings), std::move(identity));
  });
}

HttpResponse ModelRoutes::tokenize(std::string_view body, const OnAbandon& on_abandon) {
  const auto turn = turn_to_parse(body, on_abandon);
  return {.body = tokenize_reply(body, model_, vocabulary(), engine_.context_length())};
}

HttpResponse ModelRoutes::detokenize(std::string_view body, const OnAbandon& on_abandon) {
  const auto turn = turn_to_parse(body, on_abandon);
  return {.body = detokenize_reply(body, model_, vocabulary())};
}

HttpResponse ModelRoutes::list_models() const {
  return {.body = dump_json({{"object", "list"}, {"data", Json::array({model_json()})}})};
}

HttpResponse ModelRoutes::show_model(std::string_view name) const {
  if (name == model_name_) return {.body = dump_json(model_json())};
  throw ApiError(404, "model_not_found", "the only model is " + quote(model_name_), "model");
}

std::unique_lock<std::mutex> ModelRoutes::turn_to_parse(std::string_view body,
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

Json ModelRoutes::model_json() const {
  return {{"id", model_name_},
          {"object", "model"},
          {"created", started_},
          {"owned_by", "calrt"},
          {"max_model_len", engine_.context_length()}};
}

}  // namespace calrt::tools
