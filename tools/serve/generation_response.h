#pragma once

#include <memory>

#include "calrt/llm/engine.h"
#include "serve/http/handler.h"
#include "serve/metrics.h"
#include "serve/openai/reply.h"

namespace calrt::tools {

/// What an abandoned request answers, if anyone still listens.
ApiError cancellation();

/// Waits for the end of the generation. Throws an ApiError unless it finishes.
HttpResponse whole_response(const Stream& stream, ReplyWriter writer, Metrics& metrics);

/// Returns at once. The events follow as the tokens do, and a failure is the last of them.
HttpResponse streamed_response(std::shared_ptr<Stream> stream, ReplyWriter writer,
                               Metrics& metrics);

}  // namespace calrt::tools
