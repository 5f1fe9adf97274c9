#pragma once

#include <memory>

#include "calrt/llm/engine.h"
#include "serve/http/handler.h"
#include "serve/metrics.h"
#include "serve/openai/reply.h"
#include "serve/openai/responses_writer.h"
#include "serve/request_log.h"
#include "serve/streams.h"

namespace calrt::tools {

/// What an abandoned request answers, if anyone still listens.
ApiError cancellation();

/// Submits all of a request's choices, or throws and leaves none running.
std::shared_ptr<Streams> submit_choices(Engine& engine, const ApiRequest& request,
                                        const OnAbandon& on_abandon, RequestLog& log);

/// Waits for the end of every choice. Throws an ApiError unless they all finish. A Writer is a
/// ReplyWriter or a ResponsesWriter.
template <typename Writer>
HttpResponse whole_response(const Streams& streams, Writer writer, Metrics& metrics);

/// Returns at once. The events follow as the tokens do, and a failure is the last of them.
template <typename Writer>
HttpResponse streamed_response(std::shared_ptr<Streams> streams, Writer writer, Metrics& metrics,
                               RequestLog& log);

}  // namespace calrt::tools
