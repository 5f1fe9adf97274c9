#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "calrt/llm/engine.h"
#include "json/json.h"
#include "serve/body_turns.h"
#include "serve/http/handler.h"
#include "serve/metrics.h"
#include "serve/openai/request.h"
#include "serve/request_log.h"

namespace calrt::tools {

/// The routes that need a deployed model. What it is given outlives it. Each call throws an
/// ApiError or an Error for a request that it cannot serve.
class ModelRoutes {
 public:
  ModelRoutes(Engine& engine, const ModelText& model, std::string model_name,
              bool separates_reasoning, Metrics& metrics);

  const Engine& engine() const { return engine_; }
  const ModelText& text() const { return model_; }

  HttpResponse generate(Endpoint endpoint, std::string_view body, const OnAbandon& on_abandon,
                        RequestLog& log);
  HttpResponse generate_response(std::string_view body, const OnAbandon& on_abandon,
                                 RequestLog& log);
  HttpResponse tokenize(std::string_view body, const OnAbandon& on_abandon);
  HttpResponse detokenize(std::string_view body, const OnAbandon& on_abandon);
  HttpResponse list_models() const;
  HttpResponse show_model(std::string_view name) const;

 private:
  template <typename MakeWriter>
  HttpResponse answer(ApiRequest& request, const OnAbandon& on_abandon, RequestLog& log,
                      MakeWriter make_writer);
  /// Holds no lock for a small body.
  std::unique_lock<std::mutex> turn_to_parse(std::string_view body, const OnAbandon& on_abandon);
  std::uint32_t vocabulary() const { return *engine_.plan().vocabulary_size; }
  Json model_json() const;

  Engine& engine_;
  const ModelText& model_;
  const std::string model_name_;
  const bool separates_reasoning_;
  const std::int64_t started_;
  Metrics& metrics_;
  BodyTurns large_bodies_;
};

}  // namespace calrt::tools
